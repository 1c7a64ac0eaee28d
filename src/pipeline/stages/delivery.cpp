#include "pipeline/stages/delivery.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "base/timing/stage_timer.h"
#include "pipeline/sources/rate_warning.h"

namespace saccade::pipeline {

Delivery::Delivery(sink::Outputs& outputs, Recorder* recorder, std::string run_id, int threads,
                   Callbacks callbacks)
    : writer_(outputs, std::move(run_id)),
      recorder_(recorder),
      callbacks_(std::move(callbacks)),
      desks_(threads),
      second_stage_({[this](const std::vector<Answer>& answers) { post_answers(answers); },
                     callbacks_.classifier_failed}) {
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

void Delivery::begin(std::shared_ptr<SourceRun> run, DeviceKey device) {
  Desk& desk = desk_of(run->id());
  desk.mailbox.put({.act = [this, &desk, device, run = std::move(run)] {
    desk.sources.try_emplace(run->id(), run, device, desk.classifiers, writer_);
    warn_of_low_rate(*run);
  }});
}

// A source that has not begun will find the edit when it does.
void Delivery::note_edit(std::size_t source) {
  Desk& desk = desk_of(source);
  desk.mailbox.put({.act = [this, &desk, source] {
    if (const auto found = desk.sources.find(source); found != desk.sources.end()) {
      found->second.apply_edit();
      warn_of_low_rate(*found->second.run());
    }
  }});
}

// A folder's files share their settings, and one warning does for them all.
void Delivery::warn_of_low_rate(const SourceRun& run) {
  const std::optional<std::string> warning = rate_warning(*run.latest_options());
  if (!warning || !run.tracker().enabled) {
    return;
  }
  const std::lock_guard lock(warning_mutex_);
  if (run.is_camera() || std::exchange(last_file_warning_, *warning) != *warning) {
    log::warning("{}: {}", run.options().name, *warning);
  }
}

void Delivery::post(std::vector<Job> jobs) {
  std::vector<std::vector<Job>> shares(desks_.size());
  for (Job& job : jobs) {
    release_unwanted(job);
    shares[job.source % shares.size()].push_back(std::move(job));
  }
  for (std::size_t index = 0; index < shares.size(); ++index) {
    if (!shares[index].empty()) {
      post_to(desks_[index], std::move(shares[index]));
    }
  }
}

void Delivery::release_unwanted(Job& job) const {
  job.request = {};
  FrameJob& frame = job.frame.value();
  const bool of_camera = frame.result.source->when_full == WhenFull::drop;
  if (frame.ticket != nullptr) {
    frame.ticket->mark_analysed();
  }
  const bool may_be_cropped =
      has_classifiers_ && (!job.prediction || !job.prediction->objects.empty());
  if (!job.analysed || !(of_camera || writer_.needs_pictures() || may_be_cropped)) {
    frame.result.release_pixels();
  }
  // It may wait for an earlier frame, and must not keep newer ones out meanwhile.
  if (!job.analysed && of_camera) {
    frame.result.hold.reset();
  }
}

void Delivery::post_to(Desk& desk, std::vector<Job> jobs) {
  const auto analysed = static_cast<int>(std::ranges::count_if(jobs, &Job::analysed));
  desk.mailbox.put({analysed, [this, jobs = std::move(jobs)]() mutable {
                      for (Job& job : jobs) {
                        const std::size_t source = job.source;
                        results_of(source).accept(std::move(job));
                        advance(source);
                      }
                    }});
}

void Delivery::post(result::SourceChange change, std::int64_t sequence) {
  Desk& desk = desk_of(change.source->id);
  desk.mailbox.put({.act = [this, sequence, change = std::move(change)] {
    results_of(change.source->id).accept(change, sequence);
    advance(change.source->id);
  }});
}

void Delivery::post(result::SourceEnd end) {
  const std::size_t source = end.source->id;
  desk_of(source).mailbox.put({.act = [this, source, end = std::move(end)]() mutable {
    results_of(source).accept(std::move(end));
    advance(source);
  }});
}

// A camera's answer may come after its frame has left, and even after its end.
void Delivery::post_answers(const std::vector<Answer>& answers) {
  std::map<Desk*, std::vector<Answer>> shares;
  for (const Answer& answer : answers) {
    shares[&desk_of(answer.source)].push_back(answer);
  }
  for (auto& [desk, share] : shares) {
    desk->mailbox.put({.act = [this, own = std::move(share)] {
      for (const Answer& answer : own) {
        if (desk_of(answer.source).sources.contains(answer.source)) {
          results_of(answer.source).accept(answer);
          advance(answer.source);
        }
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
      for (auto& [id, results] : desk.sources) {
        results.set_classifiers(classifiers);
      }
    }});
  }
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
      writer_.flush();
    }
    if (!writer_.any_alive()) {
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

void Delivery::advance(std::size_t source) {
  SourceResults& results = results_of(source);
  const SourceResults::Progress progress = results.advance();
  if (const std::optional<Clock::time_point> deadline = results.deadline()) {
    desk_of(source).deadlines[source] = *deadline;
  } else {
    desk_of(source).deadlines.erase(source);
  }
  if (progress.satisfied && results.run()->is_camera()) {
    callbacks_.satisfied(*results.run());
  }
  if (progress.ended) {
    wind_up(source);
  }
}

// A file is done only once its videos and evidence are whole, which their sinks show by dropping
// the hold.
void Delivery::wind_up(std::size_t source) {
  // This gives a source that was cut short its reason.
  if (!writer_.any_alive()) {
    callbacks_.outputs_dead();
  }
  SourceResults& results = results_of(source);
  result::SourceEnd& end = results.wind_up();
  if (writer_.needs_pictures() && !results.run()->is_camera() &&
      end.state == result::SourceState::done) {
    writer_.end_media(end, conclude_on_release(end));
  } else {
    writer_.end_media(end, end.hold);
    conclude(source);
  }
}

// Any thread may drop it. The ticket in it keeps the pipeline, and so the desk, alive until then.
result::Hold Delivery::conclude_on_release(const result::SourceEnd& end) {
  return {this, [this, source = end.source->id, ticket = end.hold](const void* /*unused*/) {
            desk_of(source).mailbox.put({.act = [this, source] { conclude(source); }});
          }};
}

void Delivery::conclude(std::size_t source) {
  const std::shared_ptr<SourceRun> run = results_of(source).run();
  results_of(source).conclude();
  desk_of(source).sources.erase(source);
  callbacks_.concluded(*run);
}

}  // namespace saccade::pipeline
