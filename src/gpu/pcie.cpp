#include "gpu/pcie.h"

#include <algorithm>
#include <array>
#include <fstream>

#include "base/shared_library.h"

namespace saccade::gpu {
namespace {

struct Generation {
  double gigatransfers;
  double payload_share;
};

constexpr std::array<Generation, 6> generations{{{2.5, 0.8},
                                                 {5, 0.8},
                                                 {8, 128.0 / 130},
                                                 {16, 128.0 / 130},
                                                 {32, 128.0 / 130},
                                                 {64, 242.0 / 256}}};

// A virtual machine may report no width, or 255.
std::optional<PcieLink> if_possible(const PcieLink& link) {
  const bool possible = link.generation >= 1 && link.generation <= std::ssize(generations) &&
                        link.width >= 1 && link.width <= 32;
  return possible ? std::optional(link) : std::nullopt;
}

// 0 when the file is missing or starts with none.
double leading_number(const std::filesystem::path& path) {
  double number = 0;
  std::ifstream(path) >> number;
  return number;
}

// NVML comes with the driver, so it is looked up rather than linked. Its functions return 0.
template <typename... Arguments>
bool call(const SharedLibrary& library, const char* name, Arguments... arguments) {
  const auto function = library.find<int(Arguments...)>(name);
  return function != nullptr && function(arguments...) == 0;
}

std::optional<PcieLink> read_nvml_link(const std::string& pci_address) {
  const SharedLibrary library("libnvidia-ml.so.1");
  if (!call(library, "nvmlInit_v2")) {
    return std::nullopt;
  }
  void* card = nullptr;
  const auto ask = [&](const char* name) {
    unsigned value = 0;
    return call(library, name, card, &value) ? static_cast<int>(value) : 0;
  };
  PcieLink link;
  if (call(library, "nvmlDeviceGetHandleByPciBusId_v2", pci_address.c_str(), &card)) {
    link = {ask("nvmlDeviceGetCurrPcieLinkGeneration"), ask("nvmlDeviceGetCurrPcieLinkWidth"),
            ask("nvmlDeviceGetMaxPcieLinkWidth")};
  }
  call(library, "nvmlShutdown");
  return if_possible(link);
}

}  // namespace

double gigabytes_per_second(const PcieLink& link) {
  const Generation& generation = generations.at(link.generation - 1);
  return generation.gigatransfers * generation.payload_share * link.width / 8;
}

std::optional<PcieLink> read_sysfs_link(const std::filesystem::path& folder) {
  const auto found = std::ranges::find(generations, leading_number(folder / "current_link_speed"),
                                       &Generation::gigatransfers);
  const int card_width = static_cast<int>(leading_number(folder / "max_link_width"));
  return if_possible({static_cast<int>(found - generations.begin()) + 1,
                      static_cast<int>(leading_number(folder / "current_link_width")),
                      card_width <= 32 ? card_width : 0});
}

std::optional<PcieLink> read_pcie_link(const std::string& pci_address) {
  const std::optional<PcieLink> link = read_sysfs_link("/sys/bus/pci/devices/" + pci_address);
  return link ? link : read_nvml_link(pci_address);
}

}  // namespace saccade::gpu
