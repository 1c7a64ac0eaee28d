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
  // Whose kernels may be used, as 90 for 9.0. It is less than the card's own where the program was
  // built for an older card, or under Limits.
  int compute_capability = 0;
  int multiprocessors = 0;
  int block_shared_bytes = 0;  // The most shared memory that a block can ask for.
  int driver_version = 0;      // The newest CUDA that the driver runs: 13000 for 13.0.
  std::size_t total_memory = 0;
  int copy_engines = 0;
  bool concurrent_managed_access = false;
  bool maps_host_memory = false;  // At the address that the host uses.
  std::string pci_address;        // Such as "0000:3b:00.0".

  // Tensor copies and warpgroup products, which no later card has in this form.
  bool has_hopper_features() const { return compute_capability == 90; }
};

// A developer's switches, which make the card stand in for a lesser one. Zero is no limit.
struct Limits {
  int compute_capability = 0;
  int block_shared_bytes = 0;
  std::size_t memory = 0;
};

// From the values of SACCADE_GPU_CAPABILITY and SACCADE_GPU_MEMORY_MIB. A bad one is a UsageError.
Limits parse_limits(std::string_view capability, std::string_view mebibytes);

// This process's, from those variables.
const Limits& limits();

// Opens the chosen card, or gives nothing for the CPU. `automatic` falls back to the CPU and logs
// why; an explicit card that cannot be used is a UsageError.
std::optional<Device> select_device(DeviceChoice choice);

std::size_t free_memory(const Device& device);

}  // namespace saccade::gpu
