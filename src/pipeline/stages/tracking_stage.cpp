#include "pipeline/stages/tracking_stage.h"

#include <utility>

#include "base/log.h"
#include "sink/evidence/evidence.h"

namespace saccade::pipeline {

TrackingStage::TrackingStage(SourceRun& run)
    : run_(run),
      options_(run.latest_options()),
      analyser_(track::make_analyser(run.tracker(), options_->rules)) {
  run_.set_rule_counts(counts());
}

std::vector<result::RuleCounts> TrackingStage::apply_edit() {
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

void TrackingStage::add(Step step, Clock::time_point /*now*/) {
  if (std::visit([this](auto& content) { return analyse(content); }, step.content)) {
    step.serials = analyser_->serials();
    step.muted_events() = track::take_muted(step.events());
  }
  ready_ = std::move(step);
}

std::optional<Step> TrackingStage::take(Clock::time_point /*now*/) {
  return std::exchange(ready_, std::nullopt);
}

bool TrackingStage::would_stay_quiet(const result::FrameResult& result,
                                     std::vector<result::Object> objects) const {
  return analyser_->would_stay_quiet(observe(result), std::move(objects));
}

track::Observation TrackingStage::observe(const result::FrameResult& result) const {
  track::Observation seen{.pts = result.frame.pts,
                          .time = result.frame.time,
                          .width = result.frame.picture.display_width,
                          .height = result.frame.picture.display_height,
                          .keeps_hours = run_.is_camera() || options_->recorded_at.has_value()};
  seen.region = options_->region.value_or(seen.region);
  if (result.model) {
    seen.labels = result.model->labels;
    seen.confidence = result.model->confidence;
    seen.class_thresholds = result.model->class_thresholds;
  }
  return seen;
}

bool TrackingStage::analyse(FrameJob& job) {
  result::FrameResult& result = job.result;
  describe(result.source);
  result.events = after_waiting_exits(analyser_->update(observe(result), result.objects));
  for (result::Object& object : result.objects) {
    object.appearance = std::vector<float>();
  }
  if (options_->camera.sleeps()) {
    run_.scene().note(result.frame.pts, analyser_->is_quiet());
  }
  result.counts = counts();
  if (!result.counts.empty()) {
    run_.set_rule_counts(result.counts);
  }
  return true;
}

bool TrackingStage::analyse(result::SourceChange& change) {
  describe(change.source);
  if (change.state != result::SourceState::reconnecting) {
    return false;
  }
  change.events = without_a_frame(analyser_->interrupt());
  return true;
}

bool TrackingStage::analyse(result::SourceEnd& end) {
  describe(end.source);
  end.events = without_a_frame(analyser_->end_tracks());
  return true;
}

// Sinks may be reading a description, so it is replaced rather than changed.
void TrackingStage::describe(std::shared_ptr<const result::Source>& source) {
  if (options_.get() == &run_.options()) {
    return;
  }
  if (source != given_) {
    given_ = source;
    auto edited = std::make_shared<result::Source>(*source);
    edited->tags = options_->tags;
    edited->rules = options_->rules;
    edited_ = std::move(edited);
  }
  source = edited_;
}

std::vector<result::Event> TrackingStage::after_waiting_exits(std::vector<result::Event> events) {
  events.insert(events.begin(), waiting_exits_.begin(), waiting_exits_.end());
  waiting_exits_.clear();
  return events;
}

std::vector<result::Event> TrackingStage::without_a_frame(std::vector<result::Event> events) {
  for (result::Event& event : events) {
    event.wanted.picture = false;
  }
  run_.set_rule_counts(counts());
  return after_waiting_exits(std::move(events));
}

}  // namespace saccade::pipeline
