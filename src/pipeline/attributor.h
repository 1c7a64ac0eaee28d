#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "pipeline/options.h"
#include "pipeline/track_answers.h"

namespace saccade::pipeline {

// One source's way through the second stage, on one thread, with no clock and no waiting. It takes
// the tracked frames in order, sends off their crops, and gives them back in order with their
// attributes.
//
// A file's frame stays until all its answers have come, and sees none from later frames, so its
// record does not depend on timing. A camera's frame stays only for its job's patience. Its answers
// then serve the tracks' later frames, and until they come that classifier is asked nothing more.
class Attributor {
 public:
  using Step = std::variant<Job, sink::SourceChange>;
  using Tracks = std::span<const std::int64_t>;

  // Of a camera's frames. Far fewer than it may have in flight.
  static constexpr std::size_t most_held = 8;

  // The options must outlive it.
  Attributor(const SourceOptions& options, DeviceKey device, const Classifiers& classifiers);

  // For the frames from now on.
  void choose(const Classifiers& classifiers);

  // `ended` are the tracks that end with the step.
  void add(Job job, Tracks ended, bool keep_pixels, Clock::time_point now);
  void add(sink::SourceChange change, Tracks ended);

  // False when that leaves a file's frame without an answer.
  bool accept(const Answer& answer);

  // The next step, if it is ready.
  std::optional<Step> take(Clock::time_point now);

  bool empty() const { return held_.empty(); }

  // When the next step will be ready, answered or not.
  std::optional<Clock::time_point> deadline() const;

  // Gives the source's last events their attributes, once it is empty.
  void describe(std::vector<track::Event>& events) const { describe(*duties_, events); }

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
    std::size_t detection = 0;
    std::optional<Answer> answer;
    WhenFull when_full = WhenFull::drop;
    bool overdue = false;
  };

  struct Held {
    Step step;
    std::shared_ptr<const Duties> duties;
    std::vector<std::int64_t> ended;
    std::int64_t questions_end = 0;  // Its own are those below this that earlier steps leave.
    std::optional<Clock::time_point> since;  // Unless it had nothing to wait for.
    std::optional<Clock::time_point> deadline;
  };

  std::shared_ptr<Duty> duty_for(const std::shared_ptr<const Classifier>& classifier) const;
  void ask(const std::shared_ptr<Duty>& duty, const Job& job, Clock::time_point now);
  bool is_ready(const Held& held, Clock::time_point now);
  void settle(const Held& held, sink::FrameResult& result);
  static void learn(const Question& question, const Answer& answer);
  static void describe(const Duties& duties, std::vector<track::Event>& events);

  const SourceOptions& options_;
  DeviceKey device_;
  std::shared_ptr<const Duties> duties_ = std::make_shared<Duties>();
  std::deque<Held> held_;
  std::map<std::int64_t, Question> questions_;
  std::int64_t asked_ = 0;
  std::int64_t answered_ = 0;  // Every question below this has its answer, or is overdue.
  std::int64_t settled_ = 0;   // Every question below this is of a frame that has left.
};

}  // namespace saccade::pipeline
