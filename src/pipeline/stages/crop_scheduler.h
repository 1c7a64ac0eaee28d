#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "pipeline/options.h"
#include "pipeline/stages/result_stage.h"
#include "pipeline/stages/track_answers.h"

namespace saccade::pipeline {

// The stage that sends crops of one source's objects to the classifiers, and gives the objects and
// their events the answers as attributes.
//
// A file's frame stays until all its answers have come, and sees none from later frames, so its
// record does not depend on timing. A camera's frame stays only for its job's `max_wait`. Its
// answers then serve the tracks' later frames, and until they come that classifier is asked nothing
// more.
class CropScheduler final : public ResultStage {
 public:
  // Of a camera's frames. Far fewer than it may have in flight.
  static constexpr std::size_t most_held = 8;

  // The options must outlive it. A file's frame loses its pixels here unless `needs_pictures`.
  CropScheduler(const SourceOptions& options, DeviceKey device, const Classifiers& classifiers,
                std::function<bool()> needs_pictures);

  // For the frames from now on.
  void choose(const Classifiers& classifiers);

  void add(Step step, Clock::time_point now) override;
  std::optional<Step> take(Clock::time_point now) override;
  std::optional<Clock::time_point> deadline() const override;

  // False when that leaves a file's frame without an answer.
  bool accept(const Answer& answer);

  std::size_t tracks_known() const;

 private:
  struct Duty {
    TrackAnswers answers;
    int overdue = 0;  // Its questions whose frames have left.
  };
  using Duties = std::vector<std::shared_ptr<Duty>>;

  struct Question {
    std::shared_ptr<Duty> duty;
    std::int64_t track = 0;
    double pts = 0;
    std::size_t object = 0;
    std::optional<Answer> answer;
    WhenFull when_full = WhenFull::drop;
    bool overdue = false;
  };

  struct Held {
    Step step;
    std::shared_ptr<const Duties> duties;
    std::int64_t questions_end = 0;  // Its own are those below this that earlier steps leave.
    std::optional<Clock::time_point> since;  // Unless it had nothing to wait for.
    std::optional<Clock::time_point> deadline;
  };

  std::shared_ptr<Duty> duty_for(const std::shared_ptr<const Classifier>& classifier) const;
  void ask(const std::shared_ptr<Duty>& duty, const FrameJob& job, Clock::time_point now);
  bool is_ready(const Held& held, Clock::time_point now);
  void settle(const Held& held, result::FrameResult& result);
  static void learn(const Question& question, const Answer& answer);
  static void describe(const Duties& duties, std::vector<result::Event>& events);

  const SourceOptions& options_;
  DeviceKey device_;
  std::function<bool()> needs_pictures_;
  std::shared_ptr<const Duties> duties_ = std::make_shared<Duties>();
  std::deque<Held> held_;
  std::map<std::int64_t, Question> questions_;
  std::int64_t asked_ = 0;
  std::int64_t answered_ = 0;  // Every question below this has its answer, or is overdue.
  std::int64_t settled_ = 0;   // Every question below this is of a frame that has left.
};

}  // namespace saccade::pipeline
