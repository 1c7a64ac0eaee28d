#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "pipeline/stages/result_stage.h"
#include "pipeline/stages/track_answers.h"

namespace saccade::pipeline {

// The stage that sends crops of one source's objects to the classifiers, and gives the objects and
// their events the answers as attributes. The tracker's embedder gives them their `appearance`.
// Only the first of a chain decides which objects are due: each later one is asked as soon as the
// one before it has answered.
//
// A file's frame stays until all its answers have come, and sees none from later frames, so its
// record does not depend on timing. A camera's frame stays only for its job's `max_wait`. Its
// answers then serve the tracks' later frames, and until they come that chain is asked nothing
// more.
class CropScheduler final : public ResultStage {
 public:
  // Of a camera's frames. Far fewer than it may have in flight.
  static constexpr std::size_t most_held = 8;

  // A file's frame loses its pixels here unless `needs_pictures`.
  CropScheduler(DeviceKey device, const Classifiers& classifiers,
                std::function<bool()> needs_pictures);

  // For the frames from now on. Each comes later in the list than the one that it is `after`.
  void choose(const Classifiers& classifiers);

  void add(Step step, Clock::time_point now) override;
  std::optional<Step> take(Clock::time_point now) override;
  std::optional<Clock::time_point> deadline() const override;

  bool awaits(const Answer& answer) const { return pending_.contains(answer.question); }

  // False when that leaves a file's frame without an answer.
  bool accept(const Answer& answer);

  std::size_t tracks_known() const;

 private:
  struct Knowledge {
    TrackAnswers answers;
    int overdue = 0;  // Questions of the chain that it starts, whose frames have left.
  };

  // One classifier's work. The numbers are places among the duties.
  struct Duty {
    std::shared_ptr<Knowledge> knowledge;
    std::size_t first = 0;  // Of its chain.
    std::vector<std::size_t> next;

    const Classifier& classifier() const { return knowledge->answers.classifier(); }
  };
  using Duties = std::vector<Duty>;

  struct Question {
    std::size_t duty = 0;
    std::size_t object = 0;
    std::int64_t track = 0;  // Its serial.
    Box box;                 // The object's.
    bool answered = false;
    bool analysed = false;
    std::optional<Finding> finding;
  };

  // All that is asked about one frame.
  struct Inquiry {
    std::shared_ptr<const Duties> duties;
    std::size_t source = 0;
    double pts = 0;
    std::optional<Clock::duration> crop_life;  // A camera's.
    bool gathers = false;
    std::vector<Question> questions;
    int open = 0;
    bool has_left = false;
  };

  struct Pending {
    std::shared_ptr<Inquiry> inquiry;
    std::size_t question = 0;
    InferenceRequest request;  // Only while a later classifier may need its pixels.
  };

  struct Held {
    Step step;
    std::shared_ptr<const Duties> duties;
    std::shared_ptr<Inquiry> inquiry;        // Null when nothing was asked.
    std::optional<Clock::time_point> since;  // Unless it had nothing to wait for.
    std::optional<Clock::time_point> deadline;
  };

  std::shared_ptr<Knowledge> knowledge_for(
      const std::shared_ptr<const Classifier>& classifier) const;
  static std::vector<std::size_t> find_due(const Duty& duty, const result::FrameResult& result,
                                           const track::Serials& serials);
  void ask(std::size_t duty, const FrameJob& job, Held& held, Clock::time_point now);
  void ask_next(const Pending& earlier);
  Job make_crop(const std::shared_ptr<Inquiry>& inquiry, Question question,
                InferenceRequest request, Clock::time_point now);
  bool is_ready(const Held& held, Clock::time_point now) const;
  static void learn(const Inquiry& inquiry, const Question& question);
  static void settle(Inquiry& inquiry);
  static void give_own_findings(Inquiry& inquiry, std::size_t duty, result::FrameResult& result);
  static void describe(const Held& held, result::FrameResult& result);
  void describe(const Duties& duties, std::vector<result::Event>& events) const;

  DeviceKey device_;
  std::function<bool()> needs_pictures_;
  std::shared_ptr<const Duties> duties_ = std::make_shared<Duties>();
  std::deque<Held> held_;
  std::unordered_map<std::int64_t, Pending> pending_;       // By the job's sequence.
  std::unordered_map<std::int64_t, std::int64_t> serials_;  // By the ids that events have.
};

}  // namespace saccade::pipeline
