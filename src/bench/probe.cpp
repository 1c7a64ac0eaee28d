#include "bench/probe.h"

#include <ctime>

namespace saccade::bench {

Mark mark_now() {
  return {std::chrono::steady_clock::now(), static_cast<double>(std::clock()) / CLOCKS_PER_SEC};
}

Probe::Probe(std::size_t open_sources, std::optional<double> seconds, Observations& observations,
             std::atomic<bool>& enough)
    : open_sources_(open_sources),
      seconds_(seconds),
      observations_(observations),
      enough_(enough) {}

void Probe::write(const sink::FrameResult& result) {
  const std::chrono::duration<double, std::milli> latency =
      std::chrono::steady_clock::now() - result.frame.decoded_at;
  observations_.latencies_ms.push_back(latency.count());
  observations_.sizes.emplace(result.frame.picture.width, result.frame.picture.height);
  if (!observations_.steady_start && !observations_.first_end) {
    started_.insert(result.source->id);
    if (started_.size() == open_sources_) {
      observations_.steady_start = mark();
    }
  }
}

void Probe::end(const sink::SourceEnd& /*end*/) {
  if (!observations_.first_end) {
    observations_.first_end = mark();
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

Mark Probe::mark() const {
  Mark now = mark_now();
  now.frames = std::ssize(observations_.latencies_ms);
  return now;
}

}  // namespace saccade::bench
