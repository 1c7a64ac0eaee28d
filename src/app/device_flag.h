#pragma once

#include <optional>
#include <string>

#include "base/error.h"
#include "gpu/device.h"

namespace saccade::app {

// For commands that read no config.
inline gpu::DeviceChoice parse_device_flag(const std::string& text) {
  const std::optional<gpu::DeviceChoice> choice = gpu::parse_device_choice(text);
  if (!choice) {
    throw UsageError("--device: expected auto, cpu, cuda or cuda:N, got '" + text + "'");
  }
  return *choice;
}

}  // namespace saccade::app
