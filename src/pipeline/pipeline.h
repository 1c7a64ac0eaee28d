#pragma once

#include <atomic>
#include <chrono>
#include <ctime>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <thread>
#include <vector>

#include "base/recorder.h"
#include "engine/engine.h"
#include "pipeline/delivery.h"
#include "pipeline/options.h"
#include "pipeline/runner.h"
#include "pipeline/window.h"
#include "sink/outputs.h"
#include "video/reader.h"

namespace saccade::pipeline {

using ReaderFactory = std::function<std::unique_ptr<video::Reader>(const video::ReaderOptions&)>;

struct Limits {
  int open_sources = 1;
  Clock::duration max_wait = std::chrono::milliseconds(5);
  std::size_t frame_bytes = ~std::size_t{0};  // For all the frames in flight.
};

// Enough for a batch in every lane, another forming behind each, and two frames for each source.
std::size_t frames_in_flight(const engine::Engine& engine, std::size_t open_sources);

struct Statistics {
  std::size_t sources = 0;
  DeliveryCounts delivered;
  BatchCounts batches;
  std::int64_t decoded_on_gpu = 0;
  std::int64_t decoded_on_cpu = 0;
  double progress = 0;  // From 0 to 1, with every source weighing the same.
  double seconds = 0;
  bool engine_failed = false;
  std::size_t open_sources = 0;  // At most, at once.
  double cpu_seconds = 0;        // Of the whole process.
  // The share of the run for which sources were kept from reading: waiting for a ticket, or all
  // read to the end.
  double held_back = 0;
  // Of the time that decoded frames were in flight, the share that came after their analysis.
  double after_analysis = 0;
};

// Runs sources through an engine into outputs, from construction until every source has ended.
//
//   source threads -> Runner (Batcher, lane threads) -> Delivery (reorder) -> outputs
//
// The Window bounds what is between the two ends.
class Pipeline {
 public:
  // The sources, the engine, the outputs and the recorder must outlive it. Close the outputs
  // afterwards. The recorder gets the decoding and the writing.
  Pipeline(std::span<const SourceOptions> sources, ReaderFactory open_reader,
           engine::Engine& engine, sink::Outputs& outputs, const Limits& limits,
           Recorder* recorder = nullptr);
  ~Pipeline();

  // Whether it has ended within that time.
  bool wait_for(std::chrono::milliseconds timeout);
  void wait();

  // Batches in flight are finished and written, and open sources end as `stopped`.
  void stop();

  Statistics statistics() const;

 private:
  void work(Window::Account& account, std::atomic<double>& progress);
  void run_source(std::size_t id, Window::Account& account, std::atomic<double>& progress);
  void read_frames(Window::Account& account, std::atomic<double>& progress, sink::Source& source,
                   sink::SourceEnd& end);
  std::optional<Frame> decode(video::Reader& reader, const Row& row) const;
  void count_decoded(const Frame& frame);
  void pass_on(std::vector<Job> jobs);
  void fail(const std::string& cause);
  void halt(Halt reason);
  Halt halt_reason() const;

  const std::span<const SourceOptions> sources_;
  const ReaderFactory open_reader_;
  const bool keep_pictures_;
  Recorder* const recorder_;
  const Clock::time_point started_at_ = Clock::now();
  const std::clock_t cpu_time_at_start_ = std::clock();

  std::atomic<std::size_t> next_source_ = 0;
  std::atomic<std::size_t> sources_read_ = 0;
  std::vector<std::atomic<double>> progress_;  // Of each thread's source.
  std::atomic<std::int64_t> decoded_on_gpu_ = 0;
  std::atomic<std::int64_t> decoded_on_cpu_ = 0;

  mutable std::mutex halt_mutex_;
  std::optional<Halt> halt_;
  std::atomic<bool> halted_ = false;
  std::atomic<bool> engine_failed_ = false;

  // Each is used by the threads of those below it.
  Window window_;
  Delivery delivery_;
  Runner runner_;
  std::vector<std::jthread> threads_;
};

}  // namespace saccade::pipeline
