#include "gpu/device.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "gpu/driver.h"

namespace saccade::gpu {
namespace {

constexpr const char* capability_variable = "SACCADE_GPU_CAPABILITY";
constexpr const char* memory_variable = "SACCADE_GPU_MEMORY_MIB";

struct Generation {
  std::string_view name;
  int compute_capability;
  int block_shared_kibibytes;
};

constexpr std::array<Generation, 4> generations{
    {{"7.5", 75, 64}, {"8.0", 80, 163}, {"8.6", 86, 99}, {"8.9", 89, 99}}};

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

Limits parse_limits(std::string_view capability, std::string_view mebibytes) {
  Limits result;
  if (!capability.empty()) {
    const auto* found = std::ranges::find(generations, capability, &Generation::name);
    if (found == generations.end()) {
      throw UsageError(fmt::format("{}: expected 7.5, 8.0, 8.6 or 8.9, got '{}'",
                                   capability_variable, capability));
    }
    result.compute_capability = found->compute_capability;
    result.block_shared_bytes = found->block_shared_kibibytes * 1024;
  }
  if (!mebibytes.empty()) {
    int count = 0;
    const char* end = mebibytes.data() + mebibytes.size();
    if (std::from_chars(mebibytes.data(), end, count).ptr != end || count <= 0) {
      throw UsageError(fmt::format("{}: expected a positive whole number, got '{}'",
                                   memory_variable, mebibytes));
    }
    result.memory = static_cast<std::size_t>(count) << 20;
  }
  return result;
}

const Limits& limits() {
  static const Limits read = parse_limits(variable(capability_variable), variable(memory_variable));
  return read;
}

std::optional<DeviceChoice> parse_device_choice(std::string_view text) {
  using Kind = DeviceChoice::Kind;
  const std::string word = lower_case(trim(text));
  if (word == "auto") {
    return DeviceChoice{Kind::automatic};
  }
  if (word == "cpu") {
    return DeviceChoice{Kind::cpu};
  }
  if (word == "cuda") {
    return DeviceChoice{Kind::cuda};
  }
  constexpr std::string_view prefix = "cuda:";
  if (word.starts_with(prefix)) {
    int index = -1;
    const char* end = word.data() + word.size();
    if (std::from_chars(word.data() + prefix.size(), end, index).ptr == end && index >= 0) {
      return DeviceChoice{Kind::cuda, index};
    }
  }
  return std::nullopt;
}

std::optional<Device> select_device(DeviceChoice choice) {
  if (choice.kind == DeviceChoice::Kind::cpu) {
    return std::nullopt;
  }
  limits();  // A mistake there is no reason to fall back to the CPU.
  try {
    return driver::open_device(choice.index);
  } catch (const Error& error) {
    if (choice.kind == DeviceChoice::Kind::cuda) {
      throw UsageError(
          fmt::format("device cuda:{} cannot be used: {}", choice.index, error.what()));
    }
    log::info("using the CPU: {}", error.what());
    return std::nullopt;
  }
}

}  // namespace saccade::gpu
