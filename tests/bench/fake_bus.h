#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "gpu/bus.h"

namespace saccade::bench {

// Takes no real time. Each copy has a fixed cost, which several streams share.
class FakeBus final : public gpu::Bus {
 public:
  static constexpr double seconds_per_copy = 2e-6;

  std::size_t free = std::size_t{80} << 30;
  double slowdown = 1;
  std::optional<gpu::PcieLink> pcie = gpu::PcieLink{5, 16, 16};
  std::function<void(const gpu::Traffic&)> on_open = [](const gpu::Traffic& /*traffic*/) {};

  std::unique_ptr<gpu::TransferPath> open(const gpu::Traffic& traffic) override {
    on_open(traffic);
    const double seconds = seconds_per_copy * traffic.copies / traffic.streams +
                           static_cast<double>(traffic.total_bytes()) / 1e9 / rate(traffic);
    return std::make_unique<TransferPath>(seconds * slowdown);
  }

  std::size_t free_bytes() const override { return free; }
  std::optional<gpu::PcieLink> link() const override { return pcie; }

 private:
  class TransferPath final : public gpu::TransferPath {
   public:
    explicit TransferPath(double seconds) : seconds_(seconds) {}

    // The first crossing is cold.
    double cross() override { return std::exchange(crossed_, true) ? seconds_ : seconds_ * 50; }
    bool arrived() const override { return crossed_; }

   private:
    double seconds_;
    bool crossed_ = false;
  };

  static double rate(const gpu::Traffic& traffic) {
    switch (traffic.options.mode) {
      case Memory::pageable:
        return traffic.goes_up() ? 10 : 16;
      case Memory::managed:
        return traffic.options.prefetch ? 40 : 8;
      case Memory::mapped:
        return 45;
      default:
        return traffic.direction == gpu::Direction::both_at_once ? 90 : traffic.goes_up() ? 50 : 48;
    }
  }
};

inline gpu::Device fake_card() {
  return {.name = "Test card",
          .copy_engines = 3,
          .concurrent_managed_access = true,
          .maps_host_memory = true};
}

}  // namespace saccade::bench
