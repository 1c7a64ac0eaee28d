#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "pipeline/source_run.h"
#include "track/analyser.h"

namespace saccade::pipeline {

// Runs one source's tracker and rules on its results, in order, on its delivery thread. It gives
// each result the source's latest rules and tags, and keeps the run's counts up to date.
class SourceAnalysis {
 public:
  // The run must outlive it.
  explicit SourceAnalysis(SourceRun& run);

  // Takes up the run's latest options. Returns the totals of the rules that end with that, whose
  // exits go out with the next result.
  std::vector<track::RuleCounts> apply_edit();

  void analyse(sink::FrameResult& result);
  std::span<const std::int64_t> analyse(sink::SourceChange& change);  // Gives the tracks that end.
  void analyse(sink::SourceEnd& end);

  // The tracks that ended with the last frame.
  std::span<const std::int64_t> ended() const { return analyser_->ended(); }

  std::vector<track::RuleCounts> counts() const { return analyser_->counts(); }

 private:
  void describe(std::shared_ptr<const sink::Source>& source);
  std::vector<track::Event> after_waiting_exits(std::vector<track::Event> events);
  std::vector<track::Event> without_a_frame(std::vector<track::Event> events);

  SourceRun& run_;
  std::shared_ptr<const SourceOptions> options_;
  std::unique_ptr<track::Analyser> analyser_;
  std::vector<track::Event> waiting_exits_;
  // The reader's last description of the source, and the same with the rules and tags of options_.
  std::shared_ptr<const sink::Source> given_;
  std::shared_ptr<const sink::Source> edited_;
};

}  // namespace saccade::pipeline
