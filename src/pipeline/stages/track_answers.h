#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "pipeline/stages/finding.h"
#include "pipeline/stages/votes.h"
#include "track/serials.h"

namespace saccade::pipeline {

// What one classifier has said of one source's tracks, and which boxes it should see next. It goes
// by `pts` alone, and knows a track by its serial. 0 stands for none: such a box is due in every
// frame, and nothing is kept.
class TrackAnswers {
 public:
  // Another classifier may take the place of this one if it has the same model.
  void use(std::shared_ptr<const Classifier> classifier);
  const Classifier& classifier() const { return *classifier_; }

  // The objects that are due: new tracks, then the oldest answers, then boxes without a track.
  std::vector<std::size_t> find_due(const result::FrameResult& result,
                                    const track::Serials& serials);

  void note_asked(std::int64_t track, double pts);
  // `box` is the object's in that frame.
  void note_answer(std::int64_t track, double pts, const Box& box,
                   const std::optional<Finding>& finding);
  void note_unanswered(std::int64_t track, double pts);
  void forget(std::span<const std::int64_t> tracks);

  // Whether the classifier is for that object's class.
  bool takes(const result::FrameResult& result, std::size_t object);

  // Its latest answer or its best reading, and never a vector. A box that was found in the object
  // has moved with it to `box`.
  std::optional<result::Attribute> attribute_of(std::int64_t track, const Box& box) const;

  std::size_t size() const { return tracks_.size(); }

 private:
  struct Known {
    std::optional<double> asked_at;
    std::optional<double> answered_at;  // The `pts` of the crop that `answer` is for,
    Box box;                            // and the object's box then.
    std::optional<result::Attribute> answer;
    Votes votes;
  };

  bool wants(const result::FrameResult& result, std::size_t object);
  std::optional<double> urgency(std::int64_t track, double pts) const;

  std::shared_ptr<const Classifier> classifier_;
  std::shared_ptr<const result::ModelInfo> detector_;  // Whose classes `taken_` is for.
  std::vector<bool> taken_;
  std::unordered_map<std::int64_t, Known> tracks_;
};

}  // namespace saccade::pipeline
