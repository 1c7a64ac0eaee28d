#include "pipeline/sizing/resources.h"

#include <unistd.h>

#include <algorithm>
#include <future>
#include <thread>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "base/threads/cores.h"
#include "model/families/selection.h"
#include "model/model.h"
#include "pipeline/sizing/budget.h"
#include "video/decode/early_decoder.h"
#include "video/decode/nvdec_health.h"
#include "video/image/jpeg_batcher.h"
#include "video/image/picture_names.h"

namespace saccade::pipeline {
namespace {

using video::DecoderChoice;

DecoderChoice do_without_nvdec(DecoderChoice choice, const std::string& problem, bool has_card) {
  if (choice == DecoderChoice::gpu) {
    throw UsageError(fmt::format("decoder gpu cannot be used: {}; choose auto or cpu", problem));
  }
  if (has_card) {
    video::report_nvdec_failure("decoding on the CPU: " + problem);
  }
  return DecoderChoice::cpu;
}

DecoderChoice settle_decoder(DecoderChoice choice, const std::optional<gpu::Device>& device) {
  if (choice == DecoderChoice::cpu) {
    return choice;
  }
  const std::optional<std::string> problem =
      device ? video::nvdec_missing() : "the model runs on the CPU";
  return problem ? do_without_nvdec(choice, *problem, device.has_value()) : choice;
}

Machine survey_machine(const std::optional<gpu::Device>& device) {
  Machine machine{available_cores(),
                  static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE))};
  if (device) {
    machine.free_device_memory = gpu::free_memory(*device);
  }
  return machine;
}

Budget settle_budget(const Resources& resources, const ResourceOptions& options) {
  Machine machine = survey_machine(resources.device);
  machine.host_memory /= options.devices;
  machine.cores = std::max(machine.cores / options.devices, 1);
  const std::size_t share = (options.source_count + options.devices - 1) / options.devices;
  Budget budget = plan_budget(machine, resources.options, share,
                              video::has_picture_extension(options.first_file));
  budget.engine /= options.networks;
  if (options.decoding_of == nullptr &&
      budget.host_pool < resources.options.host_memory_mb * megabyte) {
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

engine::EngineOptions engine_options(const Resources& resources, const Budget& budget,
                                     const ResourceOptions& wanted) {
  const PipelineOptions& options = resources.options;
  return {.batch = options.batch,
          .lanes = options.lanes,
          .graph = options.graph,
          .memory_budget = budget.engine,
          .transfer = options.transfer,
          .completion = options.completion,
          .fetch_frames = wanted.fetch_frames,
          .recorder = resources.recorder,
          .row_prefix = wanted.row_prefix,
          .tiles = wanted.tiles};
}

video::DecodeResources add_decoding(Resources& resources, const Budget& budget,
                                    std::size_t source_count) {
  add_pools(resources, budget);
  resources.capacity = video::make_decode_capacity(budget.splitting);
  const auto jpegs =
      video::make_jpeg_batcher(resources.options.decoder, resources.device_pool, source_count);
  const video::DecodeResources shared{.decoder = resources.options.decoder,
                                      .device = resources.device,
                                      .host_pool = resources.host_pool,
                                      .device_pool = resources.device_pool,
                                      .cpu_threads = budget.decoder_threads,
                                      .capacity = resources.capacity,
                                      .jpegs = jpegs};
  resources.open_reader = [shared](const video::ReaderOptions& options) {
    return video::open_reader(options, shared);
  };
  resources.open_camera = [shared, recorder = resources.recorder](
                              const video::ReaderOptions& options,
                              video::CameraListener& listener) {
    return video::open_camera(options, shared, listener, recorder.get());
  };
  resources.limits = {.open_sources = budget.open_sources, .frame_bytes = budget.frames_in_flight};
  return shared;  // NOLINT(performance-no-automatic-move)
}

void share_decoding(Resources& resources, const Resources& earlier) {
  resources.host_pool = earlier.host_pool;
  resources.device_pool = earlier.device_pool;
  resources.capacity = earlier.capacity;
  resources.open_reader = earlier.open_reader;
  resources.open_camera = earlier.open_camera;
  resources.limits = earlier.limits;
}

EngineSet::Factory engine_factory(const Resources& resources, const Budget& budget,
                                  const ResourceOptions& wanted) {
  return [device = resources.device, usual = engine_options(resources, budget, wanted),
          make = wanted.make_engine](const model::Model& detector, const EngineSet::Order& order) {
    engine::EngineOptions options = usual;
    options.most_frames = order.most_frames;
    if (!order.is_first) {
      options.row_prefix += fmt::format("{}x{} ", detector.input.width, detector.input.height);
    }
    if (device) {
      options.memory_budget =
          engine_budget(options.memory_budget, order.held_bytes, gpu::free_memory(*device));
    }
    return make ? make(detector, options) : engine::make_engine(detector, device, options);
  };
}

Clock::duration from_milliseconds(double milliseconds) {
  return std::chrono::duration_cast<Clock::duration>(
      std::chrono::duration<double, std::milli>(milliseconds));
}

}  // namespace

// A box only ever suppresses weaker ones of its class, so those that are reported stay the same.
ClassThresholds scores_for_lanes(ClassThresholds reported, const track::TrackerOptions& tracker) {
  return tracker.enabled ? model::lowered(std::move(reported), tracker.weak_confidence) : reported;
}

PipelineOptions settle_options(PipelineOptions options, const std::optional<gpu::Device>& device) {
  if (device) {
    gpu::check_transfer(options.transfer, *device);
  }
  options.decoder = settle_decoder(options.decoder, device);
  return options;
}

Resources make_resources(const model::Model& detector, const std::optional<gpu::Device>& device,
                         const ResourceOptions& options) {
  Resources resources{
      .device = device,
      .model = std::make_shared<result::ModelInfo>(result::ModelInfo{
          detector.name, detector.sha256, detector.labels, detector.boxes().format.confidence}),
      .tracker = options.tracker,
      .options = settle_options(options.pipeline, device),
      .recorder = options.recorder ? options.recorder : std::make_shared<Recorder>()};
  const Budget budget = settle_budget(resources, options);
  // The driver is asked while the network loads, so that the start is no later for it.
  std::future<std::optional<std::string>> asking;
  if (options.decoding_of == nullptr && resources.options.decoder != DecoderChoice::cpu) {
    asking = std::async(std::launch::async, video::nvdec_problem, *device);
  }
  std::jthread opening;
  if (options.decoding_of != nullptr) {
    share_decoding(resources, *options.decoding_of);
  } else if (const video::DecodeResources decoding =
                 add_decoding(resources, budget, options.source_count);
             device && !options.first_file.empty()) {
    opening = std::jthread([&options, decoding](const std::stop_token& stop) {
      video::open_decoder_early(options.first_file, decoding, stop);
    });
  }
  model::Model lenient = detector;
  lenient.boxes().class_thresholds =
      scores_for_lanes(detector.boxes().class_thresholds, options.tracker);
  resources.engines = std::make_shared<EngineSet>(
      lenient, engine_factory(resources, budget, options), options.demands);
  if (const std::optional<std::string> problem = asking.valid() ? asking.get() : std::nullopt) {
    resources.options.decoder = do_without_nvdec(resources.options.decoder, *problem, true);
    add_decoding(resources, settle_budget(resources, options), options.source_count);
  }
  resources.limits.max_wait = from_milliseconds(options.pipeline.max_wait_ms);
  return resources;
}

PipelineSetup plan_pipeline(std::span<const Resources> devices) {
  PipelineSetup setup{.settings = {.open_files = 0,
                                   .max_lag = from_milliseconds(devices[0].options.max_lag_ms),
                                   .tracker = devices[0].tracker},
                      .in_flight = {0, 0}};
  // Tracking hundreds of boxes takes 0.1 ms a frame, and one card gives several thousand a second.
  if (devices[0].device) {
    setup.delivery_threads =
        std::clamp(available_cores() / 4, 1, 4 * static_cast<int>(devices.size()));
  }
  for (const Resources& each : devices) {
    // The other half is for the frames in the lanes and in the sinks.
    const std::size_t waiting_bytes = each.limits.frame_bytes / 2;
    setup.contexts.push_back({{each.device, each.open_reader, each.open_camera},
                              {{{each.engines, each.model, each.limits.max_wait, waiting_bytes}}}});
    setup.settings.open_files += each.limits.open_sources;
    setup.in_flight.frames += frames_in_flight(*each.engine(), each.limits.open_sources);
    setup.in_flight.bytes += each.limits.frame_bytes;
  }
  return setup;
}

std::string device_name(const Resources& resources) {
  const std::optional<gpu::Device>& device = resources.device;
  return device ? fmt::format("cuda:{} ({})", device->index, device->name) : "cpu";
}

std::string decoders_used(const Statistics& statistics) {
  std::vector<std::string> parts;
  if (statistics.decoded_on_gpu > 0) {
    parts.push_back(fmt::format("{} frames on the GPU", statistics.decoded_on_gpu));
  }
  if (statistics.decoded_on_cpu > 0) {
    parts.push_back(fmt::format("{} frames on the CPU", statistics.decoded_on_cpu));
  }
  return parts.empty() ? "nothing" : join(parts, ", ");
}

sink::RunInfo describe_run(const Resources& resources) {
  const result::ModelInfo& model = *resources.model;
  return {sink::make_run_id(), model.name, model.sha256, model.labels};
}

}  // namespace saccade::pipeline
