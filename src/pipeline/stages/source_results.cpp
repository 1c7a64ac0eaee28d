#include "pipeline/stages/source_results.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "pipeline/stages/box_selection.h"
#include "tasks/segment/mask.h"

namespace saccade::pipeline {
namespace {

using result::SourceState;

FrameJob with_prediction(Job job) {
  FrameJob frame = std::move(job.frame.value());
  result::Prediction& prediction = job.prediction.value();
  frame.result.objects = std::move(prediction.objects);
  frame.result.extras = std::move(prediction.extras);
  if (frame.result.model) {
    frame.result.blurred =
        boxes_to_blur(frame.result.objects, *frame.result.model, frame.result.frame.picture);
    keep_wanted(frame.result.objects, *frame.result.model);
  }
  tasks::drop_empty_masks(frame.result.objects, frame.result.extras);
  return frame;
}

}  // namespace

SourceResults::SourceResults(std::shared_ptr<SourceRun> run, DeviceKey device,
                             const Classifiers& classifiers, ResultWriter& writer)
    : run_(std::move(run)),
      writer_(writer),
      appearance_(device, {}, [] { return true; }),
      tracking_(*run_),
      crops_(device, {}, [&writer] { return writer.needs_pictures(); }) {
  set_classifiers(classifiers);
}

void SourceResults::set_classifiers(const Classifiers& classifiers) {
  const std::optional<std::vector<std::string>>& names = run_->options().classifiers;
  Classifiers before_tracker;
  Classifiers after_tracker;
  for (const std::shared_ptr<const Classifier>& classifier : classifiers) {
    if (classifier->serves_tracker()) {
      if (run_->tracker().enabled && !run_->tracker().appearance.empty()) {
        before_tracker.push_back(classifier);
      }
    } else if (!names || std::ranges::count(*names, classifier->options.name) > 0) {
      after_tracker.push_back(classifier);
    }
  }
  appearance_.choose(before_tracker);
  crops_.choose(after_tracker);
}

void SourceResults::accept(Job job) {
  const std::int64_t sequence = job.sequence;
  arrivals_.put(sequence, std::move(job));
}

void SourceResults::accept(result::SourceChange change, std::int64_t sequence) {
  arrivals_.put(sequence, std::move(change));
}

void SourceResults::accept(result::SourceEnd end) {
  early_end_ = std::move(end);
}

void SourceResults::accept(const Answer& answer) {
  if (!(appearance_.awaits(answer) ? appearance_ : crops_).accept(answer)) {
    cut_short_ = true;
  }
}

void SourceResults::apply_edit() {
  writer_.add_to_totals(tracking_.apply_edit());
}

SourceResults::Progress SourceResults::advance() {
  Progress progress;
  const bool had_ended = end_.has_value();
  while (auto arrival = arrivals_.take()) {
    if (auto* change = std::get_if<result::SourceChange>(&*arrival)) {
      pass_on({std::move(*change)}, 0);
    } else if (Job& job = std::get<Job>(*arrival); admit(job)) {
      pass_on({with_prediction(std::move(job))}, 0);
      ++admitted_;
      progress.satisfied = admitted_ == run_->options().max_frames;
    }
  }
  if (early_end_ && early_end_->frames == arrivals_.taken()) {
    pass_on({*std::exchange(early_end_, std::nullopt)}, 0);
  }
  for (std::size_t stage = 0; stage < stages_.size(); ++stage) {
    drain(stage);
  }
  progress.ended = end_ && !had_ended;
  return progress;
}

bool SourceResults::admit(Job& job) {
  repeat_if_still(job);
  if (job.frame.value().on_trial && !passes_trial(job)) {
    return false;
  }
  const std::int64_t wanted = run_->options().max_frames;
  if (wanted > 0 && admitted_ == wanted) {
    run_->count_surplus();
    return false;
  }
  if (!job.prediction || cut_short_ || !writer_.any_alive()) {
    // A recording's later frames go too, so that its records have no gaps.
    cut_short_ = job.when_full == WhenFull::wait;
    run_->count_dropped();
    return false;
  }
  return true;
}

// All earlier frames must be through the tracker, and the camera sends no more until it knows.
bool SourceResults::passes_trial(const Job& job) {
  while (std::optional<Step> step =
             appearance_.take(appearance_.deadline().value_or(Clock::now()))) {
    pass_on(std::move(*step), 1);
  }
  const result::FrameResult& result = job.frame.value().result;
  bool is_quiet = false;
  if (job.prediction) {
    std::vector<result::Object> objects = job.prediction->objects;
    if (result.model) {
      keep_wanted(objects, *result.model);
    }
    tasks::drop_empty_masks(objects, job.prediction->extras);
    is_quiet = tracking_.would_stay_quiet(result, std::move(objects));
  }
  if (!run_->scene().give_verdict(is_quiet) || !is_quiet) {
    return false;
  }
  run_->count_decoded(result.frame.buffer->memory == Memory::device);
  return true;
}

// Frames come here in the order in which they were compared, so the last one that changed is the
// one that a still frame was compared with. If its lane failed, there is nothing to repeat.
void SourceResults::repeat_if_still(Job& job) {
  if (!job.compared) {
    return;
  }
  if (job.analysed && !job.prediction) {
    job.prediction = last_found_;
    job.frame.value().result.still = true;
  } else {
    last_found_ = job.prediction;
  }
}

void SourceResults::pass_on(Step step, std::size_t stage) {
  if (stage == stages_.size()) {
    write(std::move(step));
    return;
  }
  stages_[stage]->add(std::move(step), Clock::now());
  drain(stage);
}

void SourceResults::drain(std::size_t stage) {
  while (std::optional<Step> step = stages_[stage]->take(Clock::now())) {
    pass_on(std::move(*step), stage + 1);
  }
}

void SourceResults::write(Step step) {
  if (auto* frame = std::get_if<FrameJob>(&step.content)) {
    // Before the record, so that whoever has read it finds it counted.
    run_->count_analysed(frame->result.frame, frame->result.still);
    writer_.write(frame->result);
  } else if (auto* change = std::get_if<result::SourceChange>(&step.content)) {
    writer_.write(*change);
  } else {
    end_ = std::get<result::SourceEnd>(std::move(step.content));
  }
}

std::optional<Clock::time_point> SourceResults::deadline() const {
  std::optional<Clock::time_point> earliest;
  for (const ResultStage* stage : stages_) {
    if (const std::optional<Clock::time_point> own = stage->deadline()) {
      earliest = std::min(*own, earliest.value_or(*own));
    }
  }
  return earliest;
}

result::SourceEnd& SourceResults::wind_up() {
  result::SourceEnd& end = end_.value();
  if (end.state == SourceState::failed) {
    // A camera logs its own changes of state.
    log::write(run_->is_camera() ? log::Level::debug : log::Level::error,
               fmt::format("{}: {}", end.source->name, end.cause));
  } else if (end.state == SourceState::stopped || cut_short_) {
    Halt halt = run_->halt_reason().value_or(Halt{});
    end.state = halt.state;
    end.cause = std::move(halt.cause);
  } else {
    log::debug("{}: done after {} frames", end.source->name, admitted_);
  }
  end.frames = admitted_;
  if (run_->is_camera()) {
    end.counts = run_->counts();
    end.time = std::chrono::system_clock::now();
  }
  return end;
}

void SourceResults::conclude() {
  result::SourceEnd& end = end_.value();
  // Before the record, so that whoever has read it finds the source ended.
  run_->set_state(end.state, end.cause);
  writer_.end_records(end);
  if (end.state != run_->state()) {
    run_->set_state(end.state, end.cause);
  }
  writer_.add_to_totals(tracking_.counts());
  writer_.count_end(end.state);
}

}  // namespace saccade::pipeline
