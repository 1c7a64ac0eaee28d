#include "pipeline/pipeline.h"

#include <algorithm>
#include <exception>
#include <utility>

#include "base/log.h"
#include "base/stage_timer.h"

namespace saccade::pipeline {
namespace {

using sink::SourceState;

double analysed_rate(const video::Reader& reader, const SourceOptions& options) {
  return options.fps > 0 ? std::min(options.fps, reader.frame_rate()) : reader.frame_rate();
}

double share_read(const video::Reader& reader, const SourceOptions& options, std::int64_t frames) {
  const double of_limit =
      options.max_frames > 0 ? static_cast<double>(frames) / static_cast<double>(options.max_frames)
                             : 0;
  return std::max(reader.progress().value_or(0), of_limit);
}

}  // namespace

std::size_t frames_in_flight(const engine::Engine& engine, std::size_t open_sources) {
  const std::size_t in_lanes = engine.batch_sizes().back() * engine.lane_count();
  return 2 * in_lanes + 2 * open_sources;
}

Pipeline::Pipeline(std::span<const SourceOptions> sources, ReaderFactory open_reader,
                   engine::Engine& engine, sink::Outputs& outputs, const Limits& limits,
                   Recorder* recorder)
    : sources_(sources),
      open_reader_(std::move(open_reader)),
      keep_pictures_(outputs.needs_pictures()),
      recorder_(recorder),
      progress_(std::min<std::size_t>(limits.open_sources, sources.size())),
      window_({frames_in_flight(engine, progress_.size()), limits.frame_bytes}),
      delivery_(outputs, recorder,
                {[this] { halt({SourceState::stopped, "every output has failed"}); },
                 [this] { return halt_reason(); }}),
      runner_(engine, limits.max_wait,
              {[this](std::vector<Job> jobs) { pass_on(std::move(jobs)); },
               [this](const std::string& cause) { fail(cause); }}) {
  try {
    for (std::atomic<double>& progress : progress_) {
      auto account = std::make_unique<Window::Account>(window_);
      threads_.emplace_back([this, &progress, owned = std::move(account)]() mutable {
        work(*owned, progress);
        owned.reset();
      });
    }
  } catch (...) {
    stop();
    wait();
    throw;
  }
}

Pipeline::~Pipeline() {
  // With this set, the delivery thread no longer reaches the runner, which is destroyed first.
  stop();
  wait();
}

bool Pipeline::wait_for(std::chrono::milliseconds timeout) {
  return window_.wait_until_empty(timeout);
}

void Pipeline::wait() {
  while (!wait_for(std::chrono::hours(1))) {
  }
}

void Pipeline::stop() {
  halt({SourceState::stopped, "interrupted"});
}

Statistics Pipeline::statistics() const {
  auto read = static_cast<double>(sources_read_);
  for (const std::atomic<double>& progress : progress_) {
    read += progress;
  }
  const Window::Shares shares = window_.shares();
  return {.sources = sources_.size(),
          .delivered = delivery_.counts(),
          .batches = runner_.counts(),
          .decoded_on_gpu = decoded_on_gpu_,
          .decoded_on_cpu = decoded_on_cpu_,
          .progress = sources_.empty() ? 1 : read / static_cast<double>(sources_.size()),
          .seconds = std::chrono::duration<double>(Clock::now() - started_at_).count(),
          .engine_failed = engine_failed_,
          .open_sources = progress_.size(),
          .cpu_seconds = static_cast<double>(std::clock() - cpu_time_at_start_) / CLOCKS_PER_SEC,
          .held_back = shares.held_back,
          .after_analysis = shares.after_analysis};
}

void Pipeline::work(Window::Account& account, std::atomic<double>& progress) {
  for (std::size_t id = next_source_++; id < sources_.size() && !halted_; id = next_source_++) {
    run_source(id, account, progress);
    progress = 0;
    ++sources_read_;
    // A sink that takes pictures has an encoder for each source, which counts as open too.
    if (keep_pictures_) {
      account.wait_until_settled();
    }
  }
}

void Pipeline::run_source(std::size_t id, Window::Account& account, std::atomic<double>& progress) {
  const auto source = std::make_shared<sink::Source>(
      sink::Source{.id = id, .name = sources_[id].name, .tags = sources_[id].tags});
  sink::SourceEnd end{.source = source};
  try {
    read_frames(account, progress, *source, end);
  } catch (const std::exception& error) {
    end.state = halted_ ? SourceState::stopped : SourceState::failed;
    end.cause = error.what();
  }
  end.hold = account.wait_for_ticket();
  delivery_.post(std::move(end));
}

void Pipeline::read_frames(Window::Account& account, std::atomic<double>& progress,
                           sink::Source& source, sink::SourceEnd& end) {
  const SourceOptions& options = sources_[source.id];
  const std::unique_ptr<video::Reader> reader =
      open_reader_({options.name, options.url, options.fps, [this] { return halted_.load(); }});
  source.frame_rate = analysed_rate(*reader, options);
  const Row row{RowKind::source, options.name};
  while (options.max_frames == 0 || end.frames < options.max_frames) {
    std::shared_ptr<Window::Ticket> ticket = account.wait_for_ticket();
    // The reader may wait for the device pool, so this thread must hold no frame here.
    std::optional<Frame> frame = halted_ ? std::nullopt : decode(*reader, row);
    if (!frame) {
      end.state = halted_ ? SourceState::stopped : SourceState::done;
      return;
    }
    ticket->charge(frame->buffer->size);
    count_decoded(*frame);
    Window::Ticket* const held = ticket.get();
    runner_.submit({.result = {end.source, std::move(ticket), std::move(*frame), {}},
                    .sequence = end.frames,
                    .ticket = held});
    progress = share_read(*reader, options, ++end.frames);
  }
}

std::optional<Frame> Pipeline::decode(video::Reader& reader, const Row& row) const {
  StageTimer timer(recorder_, row, Stage::decode);
  std::optional<Frame> frame = reader.next();
  timer.add_frames(frame ? 1 : 0);
  return frame;
}

void Pipeline::count_decoded(const Frame& frame) {
  ++(frame.buffer->memory == Memory::device ? decoded_on_gpu_ : decoded_on_cpu_);
}

void Pipeline::pass_on(std::vector<Job> jobs) {
  for (Job& job : jobs) {
    job.ticket->mark_analysed();
    if (!keep_pictures_) {
      job.result.frame.buffer.reset();
      job.result.frame.picture.planes = {};
    }
  }
  delivery_.post(std::move(jobs));
}

void Pipeline::fail(const std::string& cause) {
  const std::string message = "the detector failed: " + cause;
  if (!engine_failed_.exchange(true)) {
    log::error("{}", message);
  }
  halt({SourceState::failed, message});
}

void Pipeline::halt(Halt reason) {
  const std::lock_guard lock(halt_mutex_);
  if (!halt_) {
    halt_ = std::move(reason);
    halted_ = true;
    runner_.cancel();
  }
}

Halt Pipeline::halt_reason() const {
  const std::lock_guard lock(halt_mutex_);
  return halt_.value();
}

}  // namespace saccade::pipeline
