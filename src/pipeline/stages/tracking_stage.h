#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "pipeline/sources/source_run.h"
#include "pipeline/stages/result_stage.h"
#include "track/analyser.h"

namespace saccade::pipeline {

// The stage that runs one source's tracker and rules. It gives each result the source's latest
// rules and tags, and keeps the run's counts up to date.
class TrackingStage final : public ResultStage {
 public:
  // The run must outlive it.
  explicit TrackingStage(SourceRun& run);

  // Takes up the run's latest options. Returns the totals of the rules that end with that, whose
  // exits go out with the next result.
  std::vector<result::RuleCounts> apply_edit();

  // A step is ready at once, and must be taken before the next is added.
  void add(Step step, Clock::time_point now) override;
  std::optional<Step> take(Clock::time_point now) override;

  // Whether that frame, with those objects, would show nothing new if it came next.
  bool would_stay_quiet(const result::FrameResult& result,
                        std::vector<result::Object> objects) const;

  std::vector<result::RuleCounts> counts() const { return analyser_->counts(); }

 private:
  track::Observation observe(const result::FrameResult& result) const;

  // Each says whether the tracker has had a say, and so may have ended tracks.
  bool analyse(FrameJob& job);
  bool analyse(result::SourceChange& change);
  bool analyse(result::SourceEnd& end);
  void describe(std::shared_ptr<const result::Source>& source);
  std::vector<result::Event> after_waiting_exits(std::vector<result::Event> events);
  std::vector<result::Event> without_a_frame(std::vector<result::Event> events);

  SourceRun& run_;
  std::shared_ptr<const SourceOptions> options_;
  std::unique_ptr<track::Analyser> analyser_;
  std::optional<Step> ready_;
  std::vector<result::Event> waiting_exits_;
  // The reader's last description of the source, and the same with the rules and tags of options_.
  std::shared_ptr<const result::Source> given_;
  std::shared_ptr<const result::Source> edited_;
};

}  // namespace saccade::pipeline
