#include "gpu/transfer.h"

#include <fmt/core.h>

#include "base/error.h"

namespace saccade::gpu {

std::string_view to_string(Memory memory) {
  constexpr std::array<std::string_view, 5> names{"pageable", "pinned", "managed", "mapped",
                                                  "device"};
  return names.at(static_cast<std::size_t>(memory));
}

Memory frame_memory(const TransferOptions& options) {
  return options.write_combined ? Memory::pageable : options.mode;
}

void check_transfer(const TransferOptions& options, const Device& device) {
  const auto refuse = [&](const std::string& cause) {
    return UsageError(
        fmt::format("transfer {} cannot be used: {}", to_string(options.mode), cause));
  };
  if (options.write_combined && options.mode != Memory::pinned && options.mode != Memory::mapped) {
    throw refuse("only pinned and mapped memory can be write-combined");
  }
  if (options.mode == Memory::managed && !device.concurrent_managed_access) {
    throw refuse(fmt::format(
        "with the {} on this system, a decoder that touched managed memory while a kernel ran "
        "would crash; choose pinned",
        device.name));
  }
  if (options.mode == Memory::mapped && !device.maps_host_memory) {
    throw refuse(fmt::format("the {} cannot address host memory; choose pinned", device.name));
  }
}

}  // namespace saccade::gpu
