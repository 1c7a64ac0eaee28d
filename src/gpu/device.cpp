#include "gpu/device.h"

#include <charconv>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "gpu/driver.h"

namespace saccade::gpu {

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
