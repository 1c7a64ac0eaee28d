#include "pipeline/delivery.h"

#include <future>
#include <utility>

#include "base/log.h"
#include "base/stage_timer.h"

namespace saccade::pipeline {
namespace {

using sink::SourceState;

void add_to_totals(std::vector<track::RuleCounts>& totals, const track::RuleCounts& counts) {
  constexpr std::size_t most = 100;
  for (track::RuleCounts& total : totals) {
    if (total.rule == counts.rule && total.is_line == counts.is_line) {
      total.in += counts.in;
      total.out += counts.out;
      total.dwells += counts.dwells;
      return;
    }
  }
  if (totals.size() < most) {
    totals.push_back(counts);
  }
}

}  // namespace

Delivery::Delivery(sink::Outputs& outputs, Recorder* recorder, std::string run_id,
                   Callbacks callbacks)
    : outputs_(outputs),
      recorder_(recorder),
      run_id_(std::move(run_id)),
      callbacks_(std::move(callbacks)) {
  note_needs();
  thread_ = std::jthread([this] { work(); });
}

Delivery::~Delivery() {
  finish();
}

void Delivery::finish() {
  mailbox_.close();
  thread_ = {};
}

void Delivery::begin(std::shared_ptr<SourceRun> run) {
  mailbox_.put({.act = [this, run = std::move(run)] {
    Progress& progress = sources_[run->id()];
    progress.run = run;
    progress.analyser = track::make_analyser(run->tracker(), run->options().rules);
    run->set_rule_counts(progress.analyser->counts());
  }});
}

void Delivery::post(std::vector<Job> jobs) {
  int analysed = 0;
  for (Job& job : jobs) {
    const bool of_camera = job.ticket == nullptr;
    if (!of_camera) {
      job.ticket->mark_analysed();
    }
    if (!job.analysed || !(of_camera || needs_pictures_)) {
      job.result.frame.buffer.reset();
      job.result.frame.picture.planes = {};
    }
    // It may wait here for an earlier frame, and must not keep newer ones out meanwhile.
    if (!job.analysed && of_camera) {
      job.result.hold.reset();
    }
    analysed += job.analysed ? 1 : 0;
  }
  mailbox_.put({analysed, [this, jobs = std::move(jobs)]() mutable {
                  for (Job& job : jobs) {
                    const std::size_t source = job.result.source->id;
                    const std::int64_t sequence = job.sequence;
                    accept(source, sequence, std::move(job));
                  }
                }});
}

void Delivery::post(sink::SourceChange change, std::int64_t sequence) {
  mailbox_.put({.act = [this, sequence, change = std::move(change)] {
    accept(change.source->id, sequence, change);
  }});
}

void Delivery::post(sink::SourceEnd end) {
  mailbox_.put({.act = [this, end = std::move(end)]() mutable {
    const std::size_t source = end.source->id;
    sources_.at(source).end = std::move(end);
    advance(source);
  }});
}

void Delivery::change_outputs(const std::function<void(sink::Outputs&)>& change) {
  const auto task = std::make_shared<std::packaged_task<void()>>([&] {
    change(outputs_);
    note_needs();
  });
  std::future<void> done = task->get_future();
  mailbox_.put({.act = [task] { (*task)(); }});
  done.get();
}

void Delivery::note_needs() {
  needs_pictures_ = outputs_.needs_pictures();
  needs_packets_ = outputs_.needs_packets();
}

DeliveryCounts Delivery::counts() const {
  const std::lock_guard lock(counts_mutex_);
  return counts_;
}

void Delivery::work() {
  const Row row{RowKind::sink, "outputs"};
  while (const std::optional<Message> message = mailbox_.take()) {
    const StageTimer timer(recorder_, row, Stage::write, message->frames);
    message->act();
    if (mailbox_.empty()) {
      outputs_.flush();
    }
    if (!outputs_.any_alive()) {
      callbacks_.outputs_dead();
    }
  }
}

void Delivery::accept(std::size_t source, std::int64_t sequence, Step step) {
  sources_.at(source).steps.put(sequence, std::move(step));
  advance(source);
}

void Delivery::advance(std::size_t source) {
  Progress& progress = sources_.at(source);
  while (std::optional<Step> step = progress.steps.take()) {
    std::visit([&](auto& content) { deliver(progress, content); }, *step);
  }
  if (progress.end && progress.end->frames == progress.steps.taken()) {
    conclude(progress);
    const std::shared_ptr<SourceRun> run = progress.run;
    sources_.erase(source);
    callbacks_.concluded(*run);
  }
}

void Delivery::deliver(Progress& progress, Job& job) {
  SourceRun& run = *progress.run;
  const std::int64_t wanted = run.options().max_frames;
  if (wanted > 0 && progress.written == wanted) {
    run.count_surplus();
    return;
  }
  if (!job.analysed || progress.cut_short || !outputs_.any_alive()) {
    // A recording's later frames go too, so that its records have no gaps.
    progress.cut_short = !job.patience;
    run.count_dropped();
    return;
  }
  analyse(progress, job.result);
  // Before the record, so that whoever has read it finds it counted.
  run.count_analysed(job.result.frame);
  outputs_.write(job.result);
  if (++progress.written == wanted && run.is_camera()) {
    callbacks_.satisfied(run);
  }
  const std::lock_guard lock(counts_mutex_);
  ++counts_.frames;
  counts_.detections += std::ssize(job.result.detections);
}

void Delivery::deliver(Progress& progress, sink::SourceChange& change) {
  if (change.state == SourceState::reconnecting) {
    change.events = end_tracks(progress, *change.source);
  }
  outputs_.change(change);
}

void Delivery::analyse(Progress& progress, sink::FrameResult& result) {
  track::Observation seen{.pts = result.frame.pts,
                          .time = result.frame.time,
                          .width = result.frame.picture.display_width,
                          .height = result.frame.picture.display_height,
                          .detections = result.detections};
  if (result.model) {
    seen.labels = result.model->labels;
    seen.confidence = result.model->confidence;
  }
  track::Analysis analysis = progress.analyser->update(seen);
  result.detections = std::move(analysis.detections);
  result.tracks = std::move(analysis.tracks);
  result.events = std::move(analysis.events);
  issue(progress, *result.source, result.events);
}

std::vector<track::Event> Delivery::end_tracks(Progress& progress, const sink::Source& source) {
  std::vector<track::Event> events = progress.analyser->end_tracks();
  issue(progress, source, events);
  return events;
}

void Delivery::issue(Progress& progress, const sink::Source& source,
                     std::vector<track::Event>& events) {
  if (!source.rules.zones.empty() || !source.rules.lines.empty()) {
    progress.run->set_rule_counts(progress.analyser->counts());
  }
  for (track::Event& event : events) {
    {
      const std::lock_guard lock(counts_mutex_);
      event.id = fmt::format("{}-{}", run_id_, ++counts_.events);
    }
    outputs_.name_evidence(source, event);
  }
}

void Delivery::conclude(Progress& progress) {
  SourceRun& run = *progress.run;
  sink::SourceEnd& end = *progress.end;
  if (end.state == SourceState::failed) {
    // A camera logs its own changes of state.
    log::write(run.is_camera() ? log::Level::debug : log::Level::error,
               fmt::format("{}: {}", end.source->name, end.cause));
  } else if (end.state == SourceState::stopped || progress.cut_short) {
    if (!outputs_.any_alive()) {
      callbacks_.outputs_dead();
    }
    Halt halt = run.halt_reason().value_or(Halt{});
    end.state = halt.state;
    end.cause = std::move(halt.cause);
  } else {
    log::debug("{}: done after {} frames", end.source->name, progress.written);
  }
  end.frames = progress.written;
  end.events = end_tracks(progress, *end.source);
  if (run.is_camera()) {
    end.counts = run.counts();
    end.time = std::chrono::system_clock::now();
  }
  run.set_state(end.state, end.cause);
  outputs_.end(end);
  const std::lock_guard lock(counts_mutex_);
  for (const track::RuleCounts& counts : progress.analyser->counts()) {
    add_to_totals(counts_.rules, counts);
  }
  counts_.done += end.state == SourceState::done ? 1 : 0;
  counts_.failed += end.state == SourceState::failed ? 1 : 0;
  counts_.stopped += end.state == SourceState::stopped ? 1 : 0;
}

}  // namespace saccade::pipeline
