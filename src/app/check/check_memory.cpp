#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "app/check/check.h"
#include "base/text.h"
#include "pipeline/sizing/budget.h"
#include "service/classifiers.h"
#include "service/source_checks.h"

namespace saccade::app {
namespace {

// How many frames each engine would be given at once.
using Loads = std::map<const model::Model*, double>;

std::map<CheckedDetector*, Loads> find_loads(const config::Config& config,
                                             const CheckedModels& models,
                                             pipeline::PictureSizes& sizes) {
  std::map<CheckedDetector*, Loads> loads;
  for (const auto& [keys, shared] : models.detectors) {
    CheckedDetector* const detector = shared.get();
    const auto uses_it = [&](const pipeline::SourceOptions& source) {
      const auto own = models.detectors.find(source.model);
      return own != models.detectors.end() && own->second.get() == detector;
    };
    if (loads.contains(detector)) {
      continue;
    }
    std::vector demands = list_demands(config.sources, detector->own().input, sizes, uses_it);
    if (demands.empty()) {
      demands.push_back(demand_to_come(config.source_defaults, detector->own().input));
    }
    for (const pipeline::Demand& demand : demands) {
      loads[detector][&detector->fitted_to(demand)] += demand.frames;
    }
  }
  return loads;
}

// Throws UsageError for one that would not fit even alone.
std::size_t bytes_for_networks(const config::Config& config, const gpu::Device& device,
                               std::size_t devices, std::size_t budget, const CheckedModels& models,
                               pipeline::PictureSizes& sizes) {
  const std::map<CheckedDetector*, Loads> loads = find_loads(config, models, sizes);
  const std::size_t free = gpu::free_memory(device);
  std::size_t bytes = 0;
  for (const auto& [detector, engines] : loads) {
    const std::size_t before = bytes;
    for (const auto& [network, frames] : engines) {
      const std::size_t left = free - std::min(bytes, free);
      bytes += engine::estimate_memory(
          *network, device,
          {.batch = config.pipeline.batch,
           .lanes = config.pipeline.lanes,
           .memory_budget = pipeline::engine_budget(budget / loads.size(), bytes - before, left),
           .most_frames = pipeline::room_for(frames / static_cast<double>(devices))});
    }
  }
  for (const model::Model& network : models.second_stages) {
    bytes += engine::estimate_memory(
        network, device,
        service::second_stage_options(config.pipeline, device, models.second_stages.size()));
  }
  return bytes;
}

// Each camera has a decoder and frames set aside. Files are open a few at a time.
std::size_t bytes_for_decoding(Sources sources, int open_files, pipeline::PictureSizes& sizes) {
  constexpr model::InputSize full_hd{1920, 1080};
  constexpr double camera_bytes_for_each_pixel = 16 * 1.5;
  constexpr double decoder_bytes_for_each_pixel =
      1.0 * pipeline::decoder_memory / (full_hd.width * full_hd.height);
  double bytes = 0;
  for (const pipeline::SourceOptions& source : sources) {
    const bool is_camera = service::is_camera(source);
    if (is_camera || open_files-- > 0) {
      const auto [width, height] = sizes.of(source).value_or(full_hd);
      bytes += (decoder_bytes_for_each_pixel + (is_camera ? camera_bytes_for_each_pixel : 0)) *
               width * height;
    }
  }
  return static_cast<std::size_t>(bytes);
}

Finding judge(std::size_t networks, std::size_t decoding, std::size_t free) {
  const std::string need =
      fmt::format("the networks need about {} and decoding {}, of the {} that is free",
                  format_bytes(networks), format_bytes(decoding), format_bytes(free));
  if (networks > free) {
    return {Finding::Kind::refusal, "",
            need + "; lower pipeline.batch or pipeline.lanes, or use fewer or smaller models"};
  }
  if (networks + decoding > free) {
    return {Finding::Kind::warning, "",
            need +
                ", so not every source will get NVDEC; use fewer or smaller streams, or lower "
                "pipeline.batch"};
  }
  return {Finding::Kind::fine, "", "it fits: " + need};
}

}  // namespace

void check_memory(const config::Config& config, const CheckedDevices& devices,
                  const CheckedModels& models, pipeline::PictureSizes sizes, CheckReport& report) {
  if (models.detectors.empty()) {
    return;
  }
  const std::size_t count = devices.gpus.size();
  for (const gpu::Device& device : devices.gpus) {
    const std::string subject = fmt::format("memory of cuda:{}", device.index);
    report.attempt(Finding::Kind::refusal, subject, [&] {
      const std::size_t free = gpu::free_memory(device);
      const pipeline::Budget budget = pipeline::plan_budget({.free_device_memory = free},
                                                            config.pipeline, config.sources.size());
      const std::size_t decoding =
          devices.decoding.device ? bytes_for_decoding(config.sources, budget.open_sources, sizes)
                                  : 0;
      Finding finding =
          judge(bytes_for_networks(config, device, count, budget.engine, models, sizes),
                decoding / count, free);
      finding.subject = subject;
      report.add(finding);
    });
  }
}

}  // namespace saccade::app
