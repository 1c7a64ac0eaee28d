#include "pipeline/resources.h"

#include <malloc.h>
#include <unistd.h>

#include "base/cores.h"
#include "base/error.h"
#include "base/log.h"
#include "base/secrets.h"
#include "base/text.h"
#include "model/detector.h"
#include "pipeline/budget.h"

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

Budget settle_budget(const Resources& resources, std::size_t source_count) {
  const Budget budget =
      plan_budget(survey_machine(resources.device), resources.options, source_count);
  if (budget.host_pool < resources.options.host_memory_mb * megabyte) {
    log::warning("pipeline.host_memory_mb is cut to {}, because managed memory must fit the card",
                 format_bytes(budget.host_pool));
  }
  log::debug("up to {} sources open, and {} of frames in flight", budget.open_sources,
             format_bytes(budget.frames_in_flight));
  return budget;
}

void add_pools(Resources& resources, const Budget& budget) {
  const std::optional<gpu::Device>& device = resources.device;
  const Memory memory = device ? gpu::frame_memory(resources.options.transfer) : Memory::pageable;
  resources.host_pool = std::make_shared<gpu::BufferPool>(
      gpu::PoolOptions{memory, budget.host_pool, device ? device->index : 0});
  if (device) {
    resources.device_pool = std::make_shared<gpu::BufferPool>(
        gpu::PoolOptions{Memory::device, budget.device_pool, device->index});
  }
}

ReaderFactory make_reader_factory(const Resources& resources, const Budget& budget) {
  const video::DecodeResources shared{.decoder = resources.options.decoder,
                                      .device = resources.device,
                                      .host_pool = resources.host_pool,
                                      .device_pool = resources.device_pool,
                                      .cpu_threads = budget.decoder_threads};
  return [shared](const video::ReaderOptions& options) {
    // A reader takes its URL for a path, and may repeat it, password and all, in a message.
    if (is_url(options.url)) {
      throw Error("a source must be a file or a folder, not a URL");
    }
    return video::open_reader(options, shared);
  };
}

engine::EngineOptions engine_options(const Resources& resources, const Budget& budget,
                                     bool fetch_frames) {
  const PipelineOptions& options = resources.options;
  return {.batch = options.batch,
          .lanes = options.lanes,
          .graph = options.graph,
          .memory_budget = budget.engine,
          .transfer = options.transfer,
          .completion = options.completion,
          .fetch_frames = fetch_frames,
          .recorder = resources.recorder};
}

// Throws UsageError for a choice that the device cannot meet.
PipelineOptions settle_options(PipelineOptions options, const std::optional<gpu::Device>& device) {
  if (device) {
    gpu::check_transfer(options.transfer, *device);
  }
  options.decoder = settle_decoder(options.decoder, device);
  return options;
}

}  // namespace

Resources make_resources(const model::Detector& detector, const std::optional<gpu::Device>& device,
                         const ResourceOptions& options) {
  Resources resources{
      .device = device,
      .model_name = detector.name,
      .model_sha256 = detector.sha256,
      .labels = detector.labels,
      .options = settle_options(options.pipeline, device),
      .recorder = options.recorder ? options.recorder : std::make_shared<Recorder>()};
  const Budget budget = settle_budget(resources, options.source_count);
  const engine::EngineOptions for_engine = engine_options(resources, budget, options.fetch_frames);
  resources.engine = options.make_engine ? options.make_engine(for_engine)
                                         : engine::make_engine(detector, device, for_engine);
  add_pools(resources, budget);
  resources.open_reader = make_reader_factory(resources, budget);
  const std::chrono::duration<double, std::milli> max_wait(options.pipeline.max_wait_ms);
  resources.limits = {budget.open_sources, std::chrono::duration_cast<Clock::duration>(max_wait),
                      budget.frames_in_flight};
  return resources;
}

Resources load_resources(const model::ModelOptions& model, gpu::DeviceChoice device,
                         const ResourceOptions& options) {
  const std::optional<gpu::Device> selected = gpu::select_device(device);
  // Before the model, which may have to be downloaded.
  ResourceOptions settled = options;
  settled.pipeline = settle_options(options.pipeline, selected);
  Resources resources = make_resources(model::load_detector(model), selected, settled);
#ifdef __GLIBC__
  // Loading made several copies of the weights, which the allocator would keep.
  malloc_trim(0);
#endif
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
