#include "pipeline/source_analysis.h"

#include <utility>

#include "base/log.h"
#include "sink/evidence.h"

namespace saccade::pipeline {

SourceAnalysis::SourceAnalysis(SourceRun& run)
    : run_(run),
      options_(run.latest_options()),
      analyser_(track::make_analyser(run.tracker(), options_->rules)) {
  run_.set_rule_counts(counts());
}

std::vector<track::RuleCounts> SourceAnalysis::apply_edit() {
  options_ = run_.latest_options();
  given_.reset();
  track::RetiredRules retired = analyser_->set_rules(options_->rules);
  waiting_exits_ = after_waiting_exits(std::move(retired.exits));
  run_.set_rule_counts(counts());
  if (!run_.is_camera() && sink::evidence_wanted(options_->rules).clip &&
      !sink::evidence_wanted(run_.options().rules).clip) {
    log::warning("{}: its events get no clips, since the file was opened before a rule wanted any",
                 options_->name);
  }
  return std::move(retired.counts);
}

void SourceAnalysis::analyse(sink::FrameResult& result) {
  describe(result.source);
  track::Observation seen{.pts = result.frame.pts,
                          .time = result.frame.time,
                          .width = result.frame.picture.display_width,
                          .height = result.frame.picture.display_height,
                          .detections = result.detections};
  if (result.model) {
    seen.labels = result.model->labels;
    seen.confidence = result.model->confidence;
    seen.least_scores = result.model->least_scores;
  }
  track::Analysis analysis = analyser_->update(seen);
  result.detections = std::move(analysis.detections);
  result.tracks = std::move(analysis.tracks);
  result.stationary = std::move(analysis.stationary);
  result.events = after_waiting_exits(std::move(analysis.events));
  if (!options_->rules->zones.empty() || !options_->rules->lines.empty()) {
    run_.set_rule_counts(counts());
  }
}

std::span<const std::int64_t> SourceAnalysis::analyse(sink::SourceChange& change) {
  describe(change.source);
  if (change.state != sink::SourceState::reconnecting) {
    return {};
  }
  change.events = without_a_frame(analyser_->interrupt());
  return ended();
}

void SourceAnalysis::analyse(sink::SourceEnd& end) {
  describe(end.source);
  end.events = without_a_frame(analyser_->end_tracks());
}

// Sinks may be reading a description, so it is replaced rather than changed.
void SourceAnalysis::describe(std::shared_ptr<const sink::Source>& source) {
  if (options_.get() == &run_.options()) {
    return;
  }
  if (source != given_) {
    given_ = source;
    auto edited = std::make_shared<sink::Source>(*source);
    edited->tags = options_->tags;
    edited->rules = options_->rules;
    edited_ = std::move(edited);
  }
  source = edited_;
}

std::vector<track::Event> SourceAnalysis::after_waiting_exits(std::vector<track::Event> events) {
  events.insert(events.begin(), waiting_exits_.begin(), waiting_exits_.end());
  waiting_exits_.clear();
  return events;
}

std::vector<track::Event> SourceAnalysis::without_a_frame(std::vector<track::Event> events) {
  for (track::Event& event : events) {
    event.wanted.picture = false;
  }
  run_.set_rule_counts(counts());
  return after_waiting_exits(std::move(events));
}

}  // namespace saccade::pipeline
