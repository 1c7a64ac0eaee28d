#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "pipeline/stages/crop_scheduler.h"
#include "pipeline/stages/reorder_buffer.h"
#include "pipeline/stages/result_writer.h"
#include "pipeline/stages/tracking_stage.h"

namespace saccade::pipeline {

// One source's results from the runners to the writer: back in order, and through its stages. One
// thread drives it, and it never waits.
class SourceResults {
 public:
  // The writer must outlive it.
  SourceResults(std::shared_ptr<SourceRun> run, DeviceKey device, const Classifiers& classifiers,
                ResultWriter& writer);
  SourceResults(const SourceResults&) = delete;
  SourceResults& operator=(const SourceResults&) = delete;

  const std::shared_ptr<SourceRun>& run() const { return run_; }

  // Call advance() after any of these four.
  void accept(Job job);
  void accept(result::SourceChange change, std::int64_t sequence);
  void accept(result::SourceEnd end);  // Its `frames` is how many places come before it.
  void accept(const Answer& answer);

  // These two apply to the results that follow.
  void apply_edit();
  void set_classifiers(const Classifiers& classifiers);

  struct Progress {
    bool satisfied = false;  // It has just given its `max_frames`.
    bool ended = false;      // Its end has just passed the stages. Call wind_up(), then conclude().
  };

  // Writes all that is ready.
  Progress advance();

  // When advance() will next have something to write, even if nothing is accepted meanwhile.
  std::optional<Clock::time_point> deadline() const;

  // Settles how the source has ended, and gives that end.
  result::SourceEnd& wind_up();

  // Writes its last record.
  void conclude();

 private:
  bool admit(Job& job);
  bool passes_trial(const Job& job);
  void repeat_if_still(Job& job);
  void pass_on(Step step, std::size_t stage);
  void drain(std::size_t stage);
  void write(Step step);

  const std::shared_ptr<SourceRun> run_;
  ResultWriter& writer_;
  ReorderBuffer<std::variant<Job, result::SourceChange>> arrivals_;
  CropScheduler appearance_;
  TrackingStage tracking_;
  CropScheduler crops_;
  const std::vector<ResultStage*> stages_{&appearance_, &tracking_, &crops_};
  std::int64_t admitted_ = 0;  // Frames that are written, or are in a stage.
  bool cut_short_ = false;     // A file's frame, or a crop of it, was not analysed.
  std::optional<result::SourceEnd> early_end_;  // Until all that comes before it has arrived.
  std::optional<result::SourceEnd> end_;        // Once it has passed the stages.
  // What a still frame repeats: the last compared frame's objects, from before the stages.
  std::optional<result::Prediction> last_found_;
};

}  // namespace saccade::pipeline
