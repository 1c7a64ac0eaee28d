#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "base/log.h"
#include "bench/report/report_format.h"
#include "bench/transfer/transfer_bench.h"
#include "bench/transfer/transfer_meter.h"

namespace saccade::bench {
namespace {

class HostRoute final : public gpu::TransferPath {
 public:
  HostRoute(std::size_t bytes, std::size_t copies)
      : from_(bytes, 0xA5), to_(bytes, 0x5A), copies_(copies) {}

  double cross() override {
    const TimePoint start = std::chrono::steady_clock::now();
    for (std::size_t copy = 0; copy < copies_; ++copy) {
      std::memcpy(to_.data(), from_.data(), from_.size());
      // Or the compiler may keep only the last copy.
      std::atomic_signal_fence(std::memory_order_seq_cst);
    }
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

  bool arrived() const override { return to_ == from_; }

 private:
  std::vector<std::uint8_t> from_;
  std::vector<std::uint8_t> to_;
  std::size_t copies_;
};

}  // namespace

Report measure_host_copies(double seconds) {
  log::info("measuring copies within host memory");
  Report report{.benchmark = "transfer", .conditions = machine_conditions(std::nullopt)};
  Table table{"host", "Copies within host memory, by size", "GB/s", Table::Chart::curves};
  const std::vector<std::size_t> sizes = copy_sizes(largest_copy);
  BandwidthMeter meter(seconds, sizes.size());
  for (const std::size_t size : sizes) {
    const std::size_t copies = std::max<std::size_t>(16 * mebibyte / size, 1);
    if (!table.lines.empty() &&
        !meter.can_afford(size * copies, median(table.lines.back().figures.front()))) {
      report.notes.push_back(
          fmt::format("Copies of {} and more need a larger --seconds.", size_label(size)));
      break;
    }
    HostRoute route(size, copies);
    const Figure figure{"memcpy", "memcpy", meter.measure(route, size * copies)};
    table.lines.push_back({std::to_string(size), size_label(size), {figure}});
  }

  const Table::Line& largest = table.lines.back();
  report.answer = fmt::format(
      "No GPU is in use, so nothing crossed a bus. One core copies {} within host memory at {} "
      "GB/s.",
      largest.label, rounded(median(largest.figures.front())));
  report.notes.emplace_back(
      "Not measured, because they need an NVIDIA GPU: the transfer modes, streams, both directions "
      "at once and the PCIe link.");
  report.notes.emplace_back("Small copies stay in the CPU's caches, which is why they are faster.");
  report.tables.push_back(std::move(table));
  return report;
}

}  // namespace saccade::bench
