#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace saccade::gpu {

struct DeviceChoice {
  enum class Kind { automatic, cpu, cuda };

  Kind kind = Kind::automatic;
  int index = 0;

  friend bool operator==(const DeviceChoice&, const DeviceChoice&) = default;
};

// Reads auto, cpu, cuda or cuda:N, in any letter case.
std::optional<DeviceChoice> parse_device_choice(std::string_view text);

struct Device {
  int index = 0;
  std::string name;
  int compute_capability = 0;  // 90 for 9.0.
  int multiprocessors = 0;
  int driver_version = 0;  // The newest CUDA that the driver runs: 13000 for 13.0.
  std::size_t total_memory = 0;
  int copy_engines = 0;
  bool concurrent_managed_access = false;
  bool maps_host_memory = false;  // At the address that the host uses.
  std::string pci_address;        // Such as "0000:3b:00.0".
};

// Opens the chosen card, or gives nothing for the CPU. `automatic` falls back to the CPU and logs
// why; an explicit card that cannot be used is a UsageError.
std::optional<Device> select_device(DeviceChoice choice);

std::size_t free_memory(const Device& device);

}  // namespace saccade::gpu
