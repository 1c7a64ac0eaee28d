// What a Service says about itself. None of it waits for a source, a sink or a reload.

#include <fmt/core.h>

#include <algorithm>

#include "service/service.h"

namespace saccade::service {

std::vector<pipeline::SourceStatus> Service::sources(const std::optional<std::string>& name) const {
  std::vector<pipeline::SourceStatus> statuses = pipeline_->sources(name);
  const std::shared_ptr<const Engines> current = engines();
  for (pipeline::SourceStatus& status : statuses) {
    status.model = current->model_of(status.options);
  }
  return statuses;
}

Status Service::status() const {
  const Monitor::Readings readings = monitor_->readings();
  Status status{.statistics = pipeline_->statistics(),
                .stages = recorder_->totals(),
                .sinks = sinks_.statuses(),
                .verdict = readings.verdict};
  const std::lock_guard lock(mutex_);
  status.run = run_;
  status.reloads = reloads_;
  for (const std::shared_ptr<const CompiledNetwork>& network : engines_->networks) {
    status.models.push_back(network->devices.front().model);
  }
  for (const pipeline::Resources& resources : engines_->devices) {
    const std::size_t index = status.devices.size();
    status.devices.push_back(
        {.name = pipeline::device_name(resources),
         .total_memory = resources.device ? resources.device->total_memory : 0,
         .free_memory = index < readings.free_memory.size() ? readings.free_memory[index] : 0,
         .host_pool = resources.host_pool->usage(),
         .device_pool = resources.device_pool ? resources.device_pool->usage() : gpu::PoolUsage{}});
  }
  return status;
}

std::vector<sink::StrandedSpool> Service::stranded_spools() const {
  return stranded_.look(config()->sinks, state_folder_);
}

std::optional<std::string> Service::fatal_fault() const {
  if (std::optional<std::string> fault = pipeline_->engine_fault()) {
    return fault;
  }
  const double timeout = engines()->turn_timeout(config()->pipeline.lane_timeout);
  if (pipeline_->longest_turn() > std::chrono::duration<double>(timeout)) {
    return fmt::format("a lane hangs: its batch has taken over {:g} s (pipeline.lane_timeout)",
                       timeout);
  }
  // A run of files alone waits for its outputs, and a reload for a sink to close.
  constexpr double least_wait = 30;
  const double max_wait = std::max(config()->pipeline.lane_timeout, least_wait);
  if (daemon_ && pipeline_->longest_dispatch() > std::chrono::duration<double>(max_wait)) {
    return fmt::format("delivery hangs: no result has got past the outputs for {} s", max_wait);
  }
  return monitor_->readings().fault;
}

}  // namespace saccade::service
