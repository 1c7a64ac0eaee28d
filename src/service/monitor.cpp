#include "service/monitor.h"

#include <exception>
#include <utility>

#include "base/log.h"

namespace saccade::service {
namespace {

constexpr std::chrono::seconds interval(2);
constexpr std::size_t most_samples = 6;

void subtract(pipeline::Statistics& later, const pipeline::Statistics& earlier) {
  later.seconds -= earlier.seconds;
  later.cpu_seconds -= earlier.cpu_seconds;
  later.decoded_on_gpu -= earlier.decoded_on_gpu;
  later.decoded_on_cpu -= earlier.decoded_on_cpu;
  later.camera_frames.received -= earlier.camera_frames.received;
  later.camera_frames.dropped -= earlier.camera_frames.dropped;
  later.lagged -= earlier.lagged;
}

void subtract(StageTotals& later, const StageTotals& earlier) {
  for (std::size_t stage = 0; stage < stage_count; ++stage) {
    later[stage].spans -= earlier[stage].spans;
    later[stage].frames -= earlier[stage].frames;
    later[stage].bytes -= earlier[stage].bytes;
    later[stage].seconds -= earlier[stage].seconds;
    later[stage].busy_seconds -= earlier[stage].busy_seconds;
  }
}

}  // namespace

Monitor::Monitor(pipeline::Pipeline& pipeline,
                 std::function<std::shared_ptr<const Engines>()> engines)
    : pipeline_(pipeline), engines_(std::move(engines)) {
  look();
  looking_.emplace(interval, [this] { look(); });
}

Monitor::Readings Monitor::readings() const {
  const std::lock_guard lock(mutex_);
  return readings_;
}

void Monitor::look() {
  pipeline_.release_unused();
  const std::shared_ptr<const Engines> engines = engines_();
  Readings readings{.verdict = judge(engines->devices.front())};
  for (const pipeline::Resources& resources : engines->devices) {
    // A fatal error stays with the context, so this finds it even while no frame reaches a lane.
    try {
      readings.free_memory.push_back(resources.device ? gpu::free_memory(*resources.device) : 0);
    } catch (const std::exception& error) {
      readings.free_memory.push_back(0);
      readings.fault =
          fmt::format("{} has failed: {}", pipeline::device_name(resources), error.what());
    }
  }
  const std::lock_guard lock(mutex_);
  readings_ = std::move(readings);
}

std::optional<pipeline::Verdict> Monitor::judge(const pipeline::Resources& resources) {
  Sample recent =
      samples_.emplace_back(Sample{pipeline_.statistics(), resources.recorder->totals()});
  if (samples_.size() > most_samples) {
    samples_.pop_front();
  }
  if (recent.statistics.delivered.frames == 0) {
    return std::nullopt;
  }
  subtract(recent.statistics, samples_.front().statistics);
  subtract(recent.stages, samples_.front().stages);
  pipeline::RunFacts facts = pipeline::gather_facts(recent.statistics, resources);
  facts.stages = recent.stages;
  return pipeline::find_bottleneck(facts);
}

}  // namespace saccade::service
