#include <fmt/core.h>

#include "app/check/check.h"
#include "base/error.h"
#include "base/text.h"
#include "gpu/driver.h"
#include "video/image/jpeg_batcher.h"

namespace saccade::app {
namespace {

using Kind = Finding::Kind;
using Choice = gpu::DeviceChoice;
using video::DecoderChoice;

std::string describe(const gpu::Device& device) {
  return fmt::format("{}, {} free of {}; the driver runs CUDA {}.{}", device.name,
                     format_bytes(gpu::free_memory(device)), format_bytes(device.total_memory),
                     device.driver_version / 1000, device.driver_version % 1000 / 10);
}

std::optional<gpu::Device> open_card(Choice choice, CheckReport& report) {
  const std::string subject = fmt::format("device cuda:{}", choice.index);
  try {
    gpu::Device device = gpu::driver::open_device(choice.index);
    report.fine(subject, describe(device));
    return device;
  } catch (const Error& error) {
    if (choice.kind == Choice::Kind::automatic) {
      report.warn("device", fmt::format("the model will run on the CPU, which is much slower: {}",
                                        error.what()));
    } else {
      report.add({Kind::refusal, subject,
                  fmt::format("{}; `nvidia-smi` lists the cards, and `device: cpu` needs none",
                              error.what())});
    }
    return std::nullopt;
  }
}

// Gives whether NVDEC will be used.
bool check_nvdec(const gpu::Device& device, DecoderChoice choice, CheckReport& report) {
  if (choice == DecoderChoice::cpu) {
    return false;
  }
  const std::string subject = fmt::format("NVDEC on cuda:{}", device.index);
  const std::optional<std::string> problem = video::nvdec_problem(device);
  if (!problem) {
    report.fine(subject, "ready");
  } else if (choice == DecoderChoice::gpu) {
    report.add({Kind::refusal, subject, *problem});
  } else {
    report.warn(subject, "the CPU will decode: " + *problem);
  }
  return !problem;
}

}  // namespace

CheckedDevices check_devices(const config::Config& config, CheckReport& report) {
  video::DecodeResources resources{
      .decoder = DecoderChoice::cpu,
      .host_pool = std::make_shared<gpu::BufferPool>(gpu::PoolOptions{})};
  std::vector<gpu::Device> gpus;
  const DecoderChoice decoder = config.pipeline.decoder;
  std::vector<Choice> choices{config.device};
  choices.insert(choices.end(), config.more_devices.begin(), config.more_devices.end());
  for (const Choice& choice : choices) {
    std::optional<gpu::Device> device;
    if (choice.kind == Choice::Kind::cpu) {
      report.fine("device", "the CPU");
    } else {
      device = open_card(choice, report);
    }
    if (!device) {
      if (decoder == DecoderChoice::gpu && choice.kind != Choice::Kind::cuda) {
        report.add({Kind::refusal, "decoder",
                    "gpu cannot be used while the model runs on the CPU; choose auto or cpu"});
      }
      continue;
    }
    gpus.push_back(*device);
    report.attempt(Kind::refusal, "transfer",
                   [&] { gpu::check_transfer(config.pipeline.transfer, *device); });
    if (check_nvdec(*device, decoder, report) && !resources.device) {
      resources.decoder = decoder;
      resources.device = device;
      resources.device_pool = std::make_shared<gpu::BufferPool>(
          gpu::PoolOptions{Memory::device, gpu::free_memory(*device) / 4, device->index});
      resources.jpegs = video::make_jpeg_batcher(decoder, resources.device_pool, 1);
    }
  }
  return {std::move(gpus), std::move(resources)};
}

}  // namespace saccade::app
