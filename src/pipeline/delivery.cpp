#include "pipeline/delivery.h"

#include <utility>

#include "base/log.h"
#include "base/stage_timer.h"

namespace saccade::pipeline {

Delivery::Delivery(sink::Outputs& outputs, Recorder* recorder, Callbacks callbacks)
    : outputs_(outputs),
      recorder_(recorder),
      callbacks_(std::move(callbacks)),
      thread_([this] { work(); }) {}

Delivery::~Delivery() {
  mailbox_.close();
}

void Delivery::post(std::vector<Job> jobs) {
  mailbox_.put(std::move(jobs));
}

void Delivery::post(sink::SourceEnd end) {
  mailbox_.put(std::move(end));
}

DeliveryCounts Delivery::counts() const {
  const std::lock_guard lock(counts_mutex_);
  return counts_;
}

void Delivery::work() {
  const Row row{RowKind::sink, "outputs"};
  while (auto message = mailbox_.take()) {
    const auto* jobs = std::get_if<std::vector<Job>>(&*message);
    const StageTimer timer(recorder_, row, Stage::write, jobs ? static_cast<int>(jobs->size()) : 0);
    std::visit([this](auto& content) { accept(content); }, *message);
    if (mailbox_.empty()) {
      outputs_.flush();
    }
    if (!outputs_.any_alive()) {
      callbacks_.outputs_dead();
    }
  }
}

void Delivery::accept(std::vector<Job>& jobs) {
  for (Job& job : jobs) {
    const std::size_t source = job.result.source->id;
    const std::int64_t sequence = job.sequence;
    sources_[source].jobs.put(sequence, std::move(job));
    advance(source);
  }
}

void Delivery::accept(sink::SourceEnd& end) {
  const std::size_t source = end.source->id;
  sources_[source].end = std::move(end);
  advance(source);
}

void Delivery::advance(std::size_t source) {
  Progress& progress = sources_.at(source);
  while (const std::optional<Job> job = progress.jobs.take()) {
    // After a frame that was not analysed, later ones are dropped too: records have no gaps.
    if (job->analysed && job->sequence == progress.written && outputs_.any_alive()) {
      outputs_.write(job->result);
      ++progress.written;
      const std::lock_guard lock(counts_mutex_);
      ++counts_.frames;
      counts_.detections += std::ssize(job->result.detections);
    }
  }
  if (progress.end && progress.end->frames == progress.jobs.taken()) {
    conclude(progress);
    sources_.erase(source);
  }
}

void Delivery::conclude(Progress& progress) {
  using sink::SourceState;
  sink::SourceEnd& end = *progress.end;
  if (end.state == SourceState::failed) {
    log::error("{}: {}", end.source->name, end.cause);
  } else if (end.state == SourceState::stopped || progress.written < end.frames) {
    if (!outputs_.any_alive()) {
      callbacks_.outputs_dead();
    }
    Halt halt = callbacks_.halt();
    end.state = halt.state;
    end.cause = std::move(halt.cause);
  } else {
    log::debug("{}: done after {} frames", end.source->name, end.frames);
  }
  end.frames = progress.written;
  outputs_.end(end);
  const std::lock_guard lock(counts_mutex_);
  counts_.done += end.state == SourceState::done ? 1 : 0;
  counts_.failed += end.state == SourceState::failed ? 1 : 0;
  counts_.stopped += end.state == SourceState::stopped ? 1 : 0;
}

}  // namespace saccade::pipeline
