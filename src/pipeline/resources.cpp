#include "pipeline/resources.h"

#include <malloc.h>
#include <unistd.h>

#include "base/cores.h"
#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "model/detector.h"
#include "pipeline/budget.h"
#include "pipeline/url.h"

namespace saccade::pipeline {
namespace {

using video::DecoderChoice;

DecoderChoice settle_decoder(DecoderChoice choice, const std::optional<gpu::Device>& device) {
  if (choice == DecoderChoice::cpu) {
    return choice;
  }
  const std::optional<std::string> problem =
      device ? video::nvdec_problem(*device) : "the model runs on the CPU";
  if (!problem) {
    return choice;
  }
  if (choice == DecoderChoice::gpu) {
    throw UsageError(fmt::format("decoder gpu cannot be used: {}; choose auto or cpu", *problem));
  }
  if (device) {
    log::warning("decoding on the CPU: {}", *problem);
  }
  return DecoderChoice::cpu;
}

Machine survey_machine(const std::optional<gpu::Device>& device) {
  Machine machine{available_cores(),
                  static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE))};
  if (device) {
    machine.free_device_memory = gpu::free_memory(*device);
  }
  return machine;
}

ReaderFactory make_reader_factory(const std::optional<gpu::Device>& device, DecoderChoice decoder,
                                  const Budget& budget) {
  video::DecodeResources shared{
      .decoder = decoder, .device = device, .cpu_threads = budget.decoder_threads};
  shared.host_pool = std::make_shared<gpu::BufferPool>(gpu::PoolOptions{
      device ? Memory::pinned : Memory::pageable, budget.host_pool, device ? device->index : 0});
  if (device) {
    shared.device_pool = std::make_shared<gpu::BufferPool>(
        gpu::PoolOptions{Memory::device, budget.device_pool, device->index});
  }
  return [shared](const video::ReaderOptions& options) {
    // A reader takes its URL for a path, and may repeat it, password and all, in a message.
    if (is_url(options.url)) {
      throw Error("a source must be a file or a folder, not a URL");
    }
    return video::open_reader(options, shared);
  };
}

}  // namespace

Resources load_resources(const model::ModelOptions& model, gpu::DeviceChoice device,
                         PipelineOptions options, std::size_t source_count) {
  Resources resources{.device = gpu::select_device(device)};
  options.decoder = settle_decoder(options.decoder, resources.device);
  const Budget budget = plan_budget(survey_machine(resources.device), options, source_count);
  log::debug("up to {} sources open, and {} of frames in flight", budget.open_sources,
             format_bytes(budget.frames_in_flight));
  {
    const model::Detector detector = model::load_detector(model);
    resources.model_name = detector.name;
    resources.model_sha256 = detector.sha256;
    resources.labels = detector.labels;
    resources.engine = engine::make_engine(
        detector, resources.device, {options.batch, options.lanes, options.graph, budget.engine});
  }
#ifdef __GLIBC__
  // Loading made several copies of the weights, which the allocator would keep.
  malloc_trim(0);
#endif
  resources.open_reader = make_reader_factory(resources.device, options.decoder, budget);
  const std::chrono::duration<double, std::milli> max_wait(options.max_wait_ms);
  resources.limits = {budget.open_sources, std::chrono::duration_cast<Clock::duration>(max_wait),
                      budget.frames_in_flight};
  return resources;
}

std::string device_name(const Resources& resources) {
  const std::optional<gpu::Device>& device = resources.device;
  return device ? fmt::format("cuda:{} ({})", device->index, device->name) : "cpu";
}

std::string decoders_used(const Statistics& statistics) {
  std::vector<std::string> parts;
  if (statistics.decoded_on_gpu > 0) {
    parts.push_back(fmt::format("{} frames on NVDEC", statistics.decoded_on_gpu));
  }
  if (statistics.decoded_on_cpu > 0) {
    parts.push_back(fmt::format("{} frames on the CPU", statistics.decoded_on_cpu));
  }
  return parts.empty() ? "nothing" : join(parts, ", ");
}

sink::RunInfo describe_run(const Resources& resources) {
  return {sink::make_run_id(), resources.model_name, resources.model_sha256, resources.labels};
}

}  // namespace saccade::pipeline
