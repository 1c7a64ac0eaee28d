#include "bench/probe.h"

#include <ctime>

#include "bench/measurement.h"

namespace saccade::bench {

void Observations::add(const Frame& frame) {
  const std::chrono::duration<double, std::milli> latency =
      std::chrono::steady_clock::now() - frame.decoded_at;
  latencies_ms.push_back(latency.count());
  sizes.emplace(frame.picture.width, frame.picture.height);
}

Mark Observations::mark() const {
  return {std::chrono::steady_clock::now(), static_cast<double>(std::clock()) / CLOCKS_PER_SEC,
          std::ssize(latencies_ms)};
}

Period Observations::between(const Mark& start, const Mark& end) const {
  const double seconds = std::chrono::duration<double>(end.time - start.time).count();
  const std::vector<double> latencies(latencies_ms.begin() + start.frames,
                                      latencies_ms.begin() + end.frames);
  return {.seconds = seconds,
          .frames = std::ssize(latencies),
          .frames_per_second = static_cast<double>(latencies.size()) / seconds,
          .latency_p50_ms = percentile(latencies, 0.5),
          .latency_p99_ms = percentile(latencies, 0.99),
          .cpu_cores = (end.cpu_seconds - start.cpu_seconds) / seconds};
}

Probe::Probe(std::size_t open_sources, std::optional<double> seconds, Observations& observations,
             std::atomic<bool>& enough)
    : open_sources_(open_sources),
      seconds_(seconds),
      observations_(observations),
      enough_(enough) {}

void Probe::write(const result::FrameResult& result) {
  observations_.add(result.frame);
  if (!observations_.steady_start && !observations_.first_end) {
    started_.insert(result.source->id);
    if (started_.size() == open_sources_) {
      observations_.steady_start = observations_.mark();
    }
  }
}

void Probe::end(const result::SourceEnd& /*end*/) {
  if (!observations_.first_end) {
    observations_.first_end = observations_.mark();
  }
}

void Probe::flush() {
  const std::optional<Mark>& since =
      observations_.steady_start ? observations_.steady_start : observations_.first_end;
  if (seconds_ && since &&
      std::chrono::steady_clock::now() - since->time >= std::chrono::duration<double>(*seconds_)) {
    end({});
    enough_ = true;
  }
}

}  // namespace saccade::bench
