#include "pipeline/delivery.h"

#include <algorithm>
#include <utility>
#include <variant>

#include "base/log.h"
#include "base/stage_timer.h"
#include "pipeline/rate_warning.h"

namespace saccade::pipeline {
namespace {

using sink::SourceState;

void add_by_name(std::vector<track::RuleCounts>& totals, const track::RuleCounts& counts) {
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

Delivery::Delivery(sink::Outputs& outputs, Recorder* recorder, std::string run_id, int threads,
                   Callbacks callbacks)
    : outputs_(outputs),
      recorder_(recorder),
      run_id_(std::move(run_id)),
      callbacks_(std::move(callbacks)),
      any_alive_(outputs.any_alive()),
      desks_(threads),
      second_stage_({[this](const std::vector<Answer>& answers) { post_answers(answers); },
                     callbacks_.classifier_failed}) {
  note_needs();
  try {
    for (int index = 0; index < threads; ++index) {
      const Row row{RowKind::sink, index == 0 ? "outputs" : fmt::format("outputs {}", index + 1)};
      desks_[index].thread = std::jthread([this, index, row] { work(desks_[index], row); });
    }
  } catch (...) {
    finish();
    throw;
  }
}

Delivery::~Delivery() {
  finish();
  second_stage_.finish();
}

void Delivery::finish() {
  for (Desk& desk : desks_) {
    desk.mailbox.close();
    desk.thread = {};
  }
}

template <typename Use>
void Delivery::use_outputs(const Use& use) {
  const std::lock_guard lock(outputs_mutex_);
  use();
  any_alive_ = outputs_.any_alive();
}

void Delivery::begin(std::shared_ptr<SourceRun> run) {
  Desk& desk = desk_of(run->id());
  desk.mailbox.put({.act = [this, &desk, run = std::move(run)] {
    Progress& progress = desk.sources[run->id()];
    progress.run = run;
    progress.analysis = std::make_unique<SourceAnalysis>(*run);
    warn_of_low_rate(*run);
  }});
}

// A source that has not begun will find the edit when it does.
void Delivery::note_edit(std::size_t source) {
  Desk& desk = desk_of(source);
  desk.mailbox.put({.act = [this, &desk, source] {
    if (const auto found = desk.sources.find(source); found != desk.sources.end()) {
      add_to_totals(found->second.analysis->apply_edit());
      warn_of_low_rate(*found->second.run);
    }
  }});
}

// A folder's files share their settings, and one warning does for them all.
void Delivery::warn_of_low_rate(const SourceRun& run) {
  const std::optional<std::string> warning = rate_warning(*run.latest_options());
  if (!warning || !run.tracker().enabled) {
    return;
  }
  const std::lock_guard lock(counts_mutex_);
  if (run.is_camera() || std::exchange(last_file_warning_, *warning) != *warning) {
    log::warning("{}: {}", run.options().name, *warning);
  }
}

void Delivery::add_to_totals(std::span<const track::RuleCounts> rules) {
  const std::lock_guard lock(counts_mutex_);
  for (const track::RuleCounts& counts : rules) {
    add_by_name(counts_.rules, counts);
  }
}

void Delivery::post(std::vector<Job> jobs) {
  std::vector<std::vector<Job>> shares(desks_.size());
  for (Job& job : jobs) {
    const bool of_camera = job.result.source->when_full == WhenFull::drop;
    if (job.ticket != nullptr) {
      job.ticket->mark_analysed();
    }
    const bool may_be_cropped =
        has_classifiers_ && (job.result.still || !job.result.detections.empty());
    if (!job.analysed || !(of_camera || needs_pictures_ || may_be_cropped)) {
      job.release_pixels();
    }
    // It may wait here for an earlier frame, and must not keep newer ones out meanwhile.
    if (!job.analysed && of_camera) {
      job.result.hold.reset();
    }
    shares[job.result.source->id % shares.size()].push_back(std::move(job));
  }
  for (std::size_t index = 0; index < shares.size(); ++index) {
    if (!shares[index].empty()) {
      post_to(desks_[index], std::move(shares[index]));
    }
  }
}

void Delivery::post_to(Desk& desk, std::vector<Job> jobs) {
  const auto analysed = static_cast<int>(std::ranges::count_if(jobs, &Job::analysed));
  desk.mailbox.put({analysed, [this, jobs = std::move(jobs)]() mutable {
                      for (Job& job : jobs) {
                        const std::size_t source = job.result.source->id;
                        const std::int64_t sequence = job.sequence;
                        accept(source, sequence, std::move(job));
                      }
                    }});
}

void Delivery::post(sink::SourceChange change, std::int64_t sequence) {
  Desk& desk = desk_of(change.source->id);
  desk.mailbox.put({.act = [this, sequence, change = std::move(change)] {
    accept(change.source->id, sequence, change);
  }});
}

void Delivery::post(sink::SourceEnd end) {
  Desk& desk = desk_of(end.source->id);
  desk.mailbox.put({.act = [this, end = std::move(end)]() mutable {
    const std::size_t source = end.source->id;
    progress_of(source).end = std::move(end);
    advance(source);
  }});
}

void Delivery::post_answers(const std::vector<Answer>& answers) {
  std::map<Desk*, std::vector<Answer>> shares;
  for (const Answer& answer : answers) {
    shares[&desk_of(answer.source)].push_back(answer);
  }
  for (auto& [desk, share] : shares) {
    desk->mailbox.put({.act = [this, own = std::move(share)] {
      for (const Answer& answer : own) {
        accept(answer);
      }
    }});
  }
}

void Delivery::set_classifiers(const std::vector<ClassifierSetup>& setups) {
  const Classifiers classifiers = second_stage_.set(setups);
  has_classifiers_ = !classifiers.empty();
  for (Desk& desk : desks_) {
    desk.mailbox.put({.act = [&desk, classifiers] {
      desk.classifiers = classifiers;
      for (auto& [id, progress] : desk.sources) {
        if (progress.attributor) {
          progress.attributor->choose(classifiers);
        }
      }
    }});
  }
}

void Delivery::change_outputs(const std::function<void(sink::Outputs&)>& change) {
  use_outputs([&] {
    change(outputs_);
    note_needs();
  });
}

void Delivery::note_needs() {
  needs_pictures_ = outputs_.needs_pictures();
  needs_packets_ = outputs_.needs_packets();
}

DeliveryCounts Delivery::counts() const {
  const std::lock_guard lock(counts_mutex_);
  return counts_;
}

Clock::duration Delivery::longest_turn() const {
  const Clock::time_point now = Clock::now();
  Clock::time_point oldest = now;
  for (const Desk& desk : desks_) {
    oldest = std::min(oldest, desk.busy_since.load());
  }
  return now - oldest;
}

void Delivery::work(Desk& desk, const Row& row) {
  while (const std::optional<Message> message = next_message(desk)) {
    desk.busy_since = Clock::now();
    const StageTimer timer(recorder_, row, Stage::write, message->frames);
    message->act();
    if (desk.mailbox.empty()) {
      use_outputs([&] { outputs_.flush(); });
    }
    if (!any_alive_) {
      callbacks_.outputs_dead();
    }
    desk.busy_since = Clock::time_point::max();
  }
}

std::optional<Delivery::Message> Delivery::next_message(Desk& desk) {
  if (!desk.deadlines.empty() && desk.mailbox.empty()) {
    const auto first = std::ranges::min_element(desk.deadlines, {},
                                                [](const auto& entry) { return entry.second; });
    if (!desk.mailbox.wait_until(first->second)) {
      return Message{.act = [this, source = first->first] { advance(source); }};
    }
  }
  return desk.mailbox.take();
}

// A camera's answer may come after its frame has left, and even after its end.
void Delivery::accept(const Answer& answer) {
  std::map<std::size_t, Progress>& sources = desk_of(answer.source).sources;
  const auto found = sources.find(answer.source);
  if (found == sources.end()) {
    return;
  }
  Progress& progress = found->second;
  if (!progress.attributor->accept(answer)) {
    progress.cut_short = true;
  }
  if (!progress.attributor->empty()) {
    advance(answer.source);
  }
}

void Delivery::accept(std::size_t source, std::int64_t sequence, Step step) {
  progress_of(source).steps.put(sequence, std::move(step));
  advance(source);
}

void Delivery::advance(std::size_t source) {
  Progress& progress = progress_of(source);
  while (std::optional<Step> step = progress.steps.take()) {
    std::visit([&](auto& content) { deliver(progress, content); }, *step);
  }
  if (progress.attributor) {
    write_attributed(progress);
  }
  if (progress.end && progress.end->frames == progress.steps.taken() &&
      (!progress.attributor || progress.attributor->empty())) {
    wind_up(progress);
  }
}

void Delivery::deliver(Progress& progress, Job& job) {
  SourceRun& run = *progress.run;
  const std::int64_t wanted = run.options().max_frames;
  if (wanted > 0 && progress.written == wanted) {
    run.count_surplus();
    return;
  }
  repeat_if_still(progress, job);
  if (!job.analysed || progress.cut_short || !any_alive_) {
    // A recording's later frames go too, so that its records have no gaps.
    progress.cut_short = job.when_full == WhenFull::wait;
    run.count_dropped();
    return;
  }
  progress.analysis->analyse(job.result);
  pass_on(progress, job);
  if (++progress.written == wanted && run.is_camera()) {
    callbacks_.satisfied(run);
  }
}

// Frames come here in the order in which they were compared, so the last one that changed is the
// one that a still frame was compared with. If its lane failed, there is nothing to repeat.
void Delivery::repeat_if_still(Progress& progress, Job& job) {
  if (!job.compared) {
    return;
  }
  if (!job.result.still) {
    progress.last_found = job.analysed ? std::optional(job.result.detections) : std::nullopt;
  } else if (progress.last_found) {
    job.result.detections = *progress.last_found;
  } else {
    job.analysed = false;
  }
}

void Delivery::deliver(Progress& progress, sink::SourceChange& change) {
  const Attributor::Tracks ended = progress.analysis->analyse(change);
  progress.attributor ? progress.attributor->add(std::move(change), ended)
                      : write(progress, change);
}

void Delivery::pass_on(Progress& progress, Job& job) {
  const Classifiers& classifiers = desk_of(progress.run->id()).classifiers;
  if (!progress.attributor && !classifiers.empty()) {
    progress.attributor = std::make_unique<Attributor>(
        progress.run->options(), key_of(job.result.source->device), classifiers);
  }
  if (!progress.attributor) {
    write(progress, job);
    return;
  }
  const bool keep_pixels = job.result.source->when_full == WhenFull::drop || needs_pictures_;
  progress.attributor->add(std::move(job), progress.analysis->ended(), keep_pixels, Clock::now());
}

void Delivery::write_attributed(Progress& progress) {
  while (std::optional<Step> step = progress.attributor->take(Clock::now())) {
    std::visit([&](auto& content) { write(progress, content); }, *step);
  }
  const std::size_t source = progress.run->id();
  if (const std::optional<Clock::time_point> deadline = progress.attributor->deadline()) {
    desk_of(source).deadlines[source] = *deadline;
  } else {
    desk_of(source).deadlines.erase(source);
  }
}

void Delivery::write(Progress& progress, Job& job) {
  // Before the record, so that whoever has read it finds it counted.
  progress.run->count_analysed(job.result.frame, job.result.still);
  use_outputs([&] {
    issue(*job.result.source, job.result.events, &job.result.frame);
    outputs_.write(job.result);
  });
  const std::lock_guard lock(counts_mutex_);
  ++counts_.frames;
  counts_.still += job.result.still ? 1 : 0;
  counts_.detections += std::ssize(job.result.detections);
}

void Delivery::write(Progress& /*progress*/, sink::SourceChange& change) {
  use_outputs([&] {
    issue(*change.source, change.events);
    outputs_.change(change);
  });
}

// With the outputs in hand.
void Delivery::issue(const sink::Source& source, std::vector<track::Event>& events,
                     const Frame* frame) {
  for (track::Event& event : events) {
    {
      const std::lock_guard lock(counts_mutex_);
      event.id = fmt::format("{}-{}", run_id_, ++counts_.events);
    }
    outputs_.name_evidence(source, event, frame);
  }
}

void Delivery::wind_up(Progress& progress) {
  SourceRun& run = *progress.run;
  sink::SourceEnd& end = *progress.end;
  if (end.state == SourceState::failed) {
    // A camera logs its own changes of state.
    log::write(run.is_camera() ? log::Level::debug : log::Level::error,
               fmt::format("{}: {}", end.source->name, end.cause));
  } else if (end.state == SourceState::stopped || progress.cut_short) {
    if (!any_alive_) {
      callbacks_.outputs_dead();
    }
    Halt halt = run.halt_reason().value_or(Halt{});
    end.state = halt.state;
    end.cause = std::move(halt.cause);
  } else {
    log::debug("{}: done after {} frames", end.source->name, progress.written);
  }
  end.frames = progress.written;
  progress.analysis->analyse(end);
  if (progress.attributor) {
    progress.attributor->describe(end.events);
  }
  if (run.is_camera()) {
    end.counts = run.counts();
    end.time = std::chrono::system_clock::now();
  }
  const bool waits = needs_pictures_ && !run.is_camera() && end.state == SourceState::done;
  sink::SourceEnd for_media = end;
  if (waits) {
    for_media.hold = conclude_on_release(end);
  }
  use_outputs([&] {
    issue(*end.source, end.events);
    for_media.events = end.events;
    outputs_.end_media(for_media);
  });
  if (!waits) {
    conclude(end.source->id);
  }
}

// Any thread may drop it. The ticket in it keeps the pipeline, and so the desk, alive until then.
sink::Hold Delivery::conclude_on_release(const sink::SourceEnd& end) {
  return {this, [this, source = end.source->id, ticket = end.hold](const void* /*unused*/) {
            desk_of(source).mailbox.put({.act = [this, source] { conclude(source); }});
          }};
}

void Delivery::conclude(std::size_t source) {
  Progress& progress = progress_of(source);
  const std::shared_ptr<SourceRun> run = progress.run;
  sink::SourceEnd& end = *progress.end;
  // Before the record, so that whoever has read it finds the source ended.
  run->set_state(end.state, end.cause);
  use_outputs([&] { outputs_.end_records(end); });
  if (end.state != run->state()) {
    run->set_state(end.state, end.cause);
  }
  add_to_totals(progress.analysis->counts());
  {
    const std::lock_guard lock(counts_mutex_);
    counts_.done += end.state == SourceState::done ? 1 : 0;
    counts_.failed += end.state == SourceState::failed ? 1 : 0;
    counts_.stopped += end.state == SourceState::stopped ? 1 : 0;
  }
  desk_of(source).sources.erase(source);
  callbacks_.concluded(*run);
}

}  // namespace saccade::pipeline
