#include "service/engines.h"

#include <malloc.h>

#include <algorithm>

#include "model/detector.h"

namespace saccade::service {
namespace {

std::vector<std::filesystem::file_time_type> times_written(const model::ModelOptions& model) {
  std::error_code absent;
  return {std::filesystem::last_write_time(model.path, absent),
          std::filesystem::last_write_time(model.labels, absent)};
}

std::vector<std::optional<gpu::Device>> open_devices(const EngineRequest& request) {
  std::vector<std::optional<gpu::Device>> devices;
  if (request.decoding_of != nullptr) {
    for (const pipeline::Resources& resources : request.decoding_of->devices) {
      devices.push_back(resources.device);
    }
    return devices;
  }
  devices.push_back(gpu::select_device(request.config.device));
  for (const gpu::DeviceChoice choice : request.config.more_devices) {
    devices.push_back(gpu::select_device(choice));
  }
  return devices;
}

std::vector<pipeline::Resources> compile_for_each(const EngineRequest& request) {
  constexpr std::size_t plenty_of_sources = 1024;
  const config::Config& config = request.config;
  const std::vector<std::optional<gpu::Device>> devices = open_devices(request);
  // Before the model, which may have to be downloaded.
  std::vector<pipeline::PipelineOptions> settled;
  settled.reserve(devices.size());
  for (const std::optional<gpu::Device>& device : devices) {
    settled.push_back(pipeline::settle_options(config.pipeline, device));
  }
  const model::Detector detector = model::load_detector(config.model);
  request.check_labels(detector.labels);

  std::vector<pipeline::Resources> compiled;
  for (std::size_t index = 0; index < devices.size(); ++index) {
    const Engines* earlier = request.decoding_of;
    compiled.push_back(pipeline::make_resources(
        detector, devices[index],
        {.pipeline = settled[index],
         .source_count = request.open_ended ? plenty_of_sources : config.sources.size(),
         .recorder = request.recorder,
         .tracker = config.tracker,
         .devices = static_cast<int>(devices.size()),
         .decoding_of = earlier == nullptr ? nullptr : &earlier->devices[index]}));
  }
  return compiled;
}

}  // namespace

Renewal renewal_for(const Engines& running, const config::Config& before,
                    const config::Config& after) {
  const pipeline::PipelineOptions& old = before.pipeline;
  pipeline::PipelineOptions now = after.pipeline;
  if (before.device != after.device || before.more_devices != after.more_devices ||
      old.decoder != now.decoder || old.transfer != now.transfer ||
      old.host_memory_mb != now.host_memory_mb || old.max_open_sources != now.max_open_sources) {
    return Renewal::decoders_too;
  }
  now.lane_timeout = old.lane_timeout;
  const bool same = old == now && before.model == after.model && before.tracker == after.tracker &&
                    running.written_at == times_written(after.model);
  return same ? Renewal::nothing : Renewal::engines;
}

Engines load_engines(const EngineRequest& request) {
  Engines engines{.written_at = times_written(request.config.model)};
  engines.devices = compile_for_each(request);
#ifdef __GLIBC__
  // Loading made several copies of the weights, which the allocator would keep.
  malloc_trim(0);
#endif
  return engines;
}

}  // namespace saccade::service
