#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace saccade::gpu {

struct PcieLink {
  int generation = 0;
  int width = 0;       // Lanes in use.
  int card_width = 0;  // Lanes that the card has, or 0 when that is unknown.

  friend bool operator==(const PcieLink&, const PcieLink&) = default;
};

// In one direction, before the packets' headers take their share.
double gigabytes_per_second(const PcieLink& link);

// From a device's folder in sysfs.
std::optional<PcieLink> read_sysfs_link(const std::filesystem::path& folder);

// From sysfs, or else from NVML. An idle link slows down, so ask while it is busy.
std::optional<PcieLink> read_pcie_link(const std::string& pci_address);

}  // namespace saccade::gpu
