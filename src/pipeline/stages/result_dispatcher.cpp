#include "pipeline/stages/result_dispatcher.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "base/timing/stage_timer.h"
#include "pipeline/sources/rate_warning.h"

namespace saccade::pipeline {

ResultDispatcher::ResultDispatcher(sink::Outputs& outputs, Recorder* recorder, std::string run_id,
                                   int threads, Callbacks callbacks)
    : writer_(outputs, std::move(run_id)),
      recorder_(recorder),
      callbacks_(std::move(callbacks)),
      workers_(threads),
      second_stage_({[this](std::vector<Answer> answers) { post_answers(std::move(answers)); },
                     callbacks_.classifier_failed}) {
  try {
    for (int index = 0; index < threads; ++index) {
      const Row row{RowKind::sink, index == 0 ? "outputs" : fmt::format("outputs {}", index + 1)};
      workers_[index].thread = std::jthread([this, index, row] { work(workers_[index], row); });
    }
  } catch (...) {
    finish();
    throw;
  }
}

ResultDispatcher::~ResultDispatcher() {
  finish();
  second_stage_.finish();
}

void ResultDispatcher::finish() {
  for (Worker& worker : workers_) {
    worker.mailbox.close();
    worker.thread = {};
  }
}

void ResultDispatcher::begin(std::shared_ptr<SourceRun> run, DeviceKey device) {
  Worker& worker = worker_of(run->id());
  worker.mailbox.put({.act = [this, &worker, device, run = std::move(run)] {
    worker.sources.try_emplace(run->id(), run, device, worker.classifiers, writer_);
    warn_of_low_rate(*run);
  }});
}

// A source that has not begun will find the edit when it does.
void ResultDispatcher::note_edit(std::size_t source) {
  Worker& worker = worker_of(source);
  worker.mailbox.put({.act = [this, &worker, source] {
    if (const auto found = worker.sources.find(source); found != worker.sources.end()) {
      found->second.apply_edit();
      warn_of_low_rate(*found->second.run());
    }
  }});
}

// A folder's files share their settings, and one warning does for them all.
void ResultDispatcher::warn_of_low_rate(const SourceRun& run) {
  const std::optional<std::string> warning = rate_warning(*run.latest_options());
  if (!warning || !run.tracker().enabled) {
    return;
  }
  const std::lock_guard lock(warning_mutex_);
  if (run.is_camera() || std::exchange(last_file_warning_, *warning) != *warning) {
    log::warning("{}: {}", run.options().name, *warning);
  }
}

void ResultDispatcher::post(std::vector<Job> jobs) {
  std::vector<std::vector<Job>> shares(workers_.size());
  for (Job& job : jobs) {
    release_unwanted(job);
    shares[job.source % shares.size()].push_back(std::move(job));
  }
  for (std::size_t index = 0; index < shares.size(); ++index) {
    if (!shares[index].empty()) {
      post_to(workers_[index], std::move(shares[index]));
    }
  }
}

void ResultDispatcher::release_unwanted(Job& job) const {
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
    frame.result.token.reset();
  }
}

void ResultDispatcher::post_to(Worker& worker, std::vector<Job> jobs) {
  const auto analysed = static_cast<int>(std::ranges::count_if(jobs, &Job::analysed));
  worker.mailbox.put({analysed, [this, jobs = std::move(jobs)]() mutable {
                        for (Job& job : jobs) {
                          const std::size_t source = job.source;
                          results_of(source).accept(std::move(job));
                          advance(source);
                        }
                      }});
}

void ResultDispatcher::post(result::SourceChange change, std::int64_t sequence) {
  Worker& worker = worker_of(change.source->id);
  worker.mailbox.put({.act = [this, sequence, change = std::move(change)] {
    results_of(change.source->id).accept(change, sequence);
    advance(change.source->id);
  }});
}

void ResultDispatcher::post(result::SourceEnd end) {
  const std::size_t source = end.source->id;
  worker_of(source).mailbox.put({.act = [this, source, end = std::move(end)]() mutable {
    results_of(source).accept(std::move(end));
    advance(source);
  }});
}

// A camera's answer may come after its frame has left, and even after its end.
void ResultDispatcher::post_answers(std::vector<Answer> answers) {
  std::map<Worker*, std::vector<Answer>> shares;
  for (Answer& answer : answers) {
    shares[&worker_of(answer.source)].push_back(std::move(answer));
  }
  for (auto& [worker, share] : shares) {
    worker->mailbox.put({.act = [this, own = std::move(share)] {
      for (const Answer& answer : own) {
        if (worker_of(answer.source).sources.contains(answer.source)) {
          results_of(answer.source).accept(answer);
          advance(answer.source);
        }
      }
    }});
  }
}

void ResultDispatcher::set_classifiers(const std::vector<ClassifierSetup>& setups) {
  const Classifiers classifiers = second_stage_.set(setups);
  has_classifiers_ = !classifiers.empty();
  for (Worker& worker : workers_) {
    worker.mailbox.put({.act = [&worker, classifiers] {
      worker.classifiers = classifiers;
      for (auto& [id, results] : worker.sources) {
        results.set_classifiers(classifiers);
      }
    }});
  }
}

Clock::duration ResultDispatcher::longest_turn() const {
  const Clock::time_point now = Clock::now();
  Clock::time_point oldest = now;
  for (const Worker& worker : workers_) {
    oldest = std::min(oldest, worker.busy_since.load());
  }
  return now - oldest;
}

void ResultDispatcher::work(Worker& worker, const Row& row) {
  while (const std::optional<Message> message = next_message(worker)) {
    worker.busy_since = Clock::now();
    const StageTimer timer(recorder_, row, Stage::write, message->frames);
    message->act();
    if (worker.mailbox.empty()) {
      writer_.flush();
    }
    if (!writer_.any_alive()) {
      callbacks_.outputs_dead();
    }
    worker.busy_since = Clock::time_point::max();
  }
}

std::optional<ResultDispatcher::Message> ResultDispatcher::next_message(Worker& worker) {
  if (!worker.deadlines.empty() && worker.mailbox.empty()) {
    const auto first = std::ranges::min_element(worker.deadlines, {},
                                                [](const auto& entry) { return entry.second; });
    if (!worker.mailbox.wait_until(first->second)) {
      return Message{.act = [this, source = first->first] { advance(source); }};
    }
  }
  return worker.mailbox.take();
}

void ResultDispatcher::advance(std::size_t source) {
  SourceResults& results = results_of(source);
  const SourceResults::Progress progress = results.advance();
  if (const std::optional<Clock::time_point> deadline = results.deadline()) {
    worker_of(source).deadlines[source] = *deadline;
  } else {
    worker_of(source).deadlines.erase(source);
  }
  if (progress.satisfied && results.run()->is_camera()) {
    callbacks_.satisfied(*results.run());
  }
  if (progress.ended) {
    wind_up(source);
  }
}

// A file is done only once its videos and evidence are whole, which their sinks show by dropping
// the token.
void ResultDispatcher::wind_up(std::size_t source) {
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
    writer_.end_media(end, end.token);
    conclude(source);
  }
}

// Any thread may drop it. The ticket in it keeps the pipeline, and so the worker, alive until then.
result::InFlightToken ResultDispatcher::conclude_on_release(const result::SourceEnd& end) {
  return {this, [this, source = end.source->id, ticket = end.token](const void* /*unused*/) {
            worker_of(source).mailbox.put({.act = [this, source] { conclude(source); }});
          }};
}

void ResultDispatcher::conclude(std::size_t source) {
  const std::shared_ptr<SourceRun> run = results_of(source).run();
  results_of(source).conclude();
  worker_of(source).sources.erase(source);
  callbacks_.concluded(*run);
}

}  // namespace saccade::pipeline
