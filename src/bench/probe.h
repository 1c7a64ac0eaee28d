#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "base/timing/recorder.h"
#include "sink/sink.h"

// How every benchmark of the pipeline counts and times its results.
namespace saccade::bench {

// A moment in a run.
struct Mark {
  std::chrono::steady_clock::time_point time;
  double cpu_seconds = 0;  // Used by the whole process so far.
  std::int64_t frames = 0;
};

// What happened between two marks.
struct Period {
  double seconds = 0;
  std::int64_t frames = 0;
  double frames_per_second = 0;
  double latency_p50_ms = 0;  // From a frame's decoding to its result.
  double latency_p99_ms = 0;
  double cpu_cores = 0;
  StageTotals stages;  // Only in a trial.
};

struct Observations {
  void add(const Frame& frame);
  Mark mark() const;
  // There must be a frame between them.
  Period between(const Mark& start, const Mark& end) const;

  std::vector<double> latencies_ms;  // From each frame's decoding to its record.
  std::set<std::pair<int, int>> sizes;
  // Set by a Probe. The steady state lasts from when as many sources as can be open have each given
  // a record, until the first source ends. Short clips may have none.
  std::optional<Mark> steady_start;
  std::optional<Mark> first_end;
};

// A sink that only watches.
class Probe : public sink::Sink {
 public:
  // Sets `enough` once the run has been under way for `seconds`, which ends the steady state.
  Probe(std::size_t open_sources, std::optional<double> seconds, Observations& observations,
        std::atomic<bool>& enough);

  void write(const result::FrameResult& result) override;
  void end(const result::SourceEnd& end) override;
  void flush() override;

 private:
  std::size_t open_sources_;
  std::optional<double> seconds_;
  Observations& observations_;
  std::atomic<bool>& enough_;
  std::set<std::size_t> started_;
};

}  // namespace saccade::bench
