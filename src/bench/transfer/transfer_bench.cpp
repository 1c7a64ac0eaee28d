#include "bench/transfer/transfer_bench.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <future>
#include <string_view>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "bench/report/report_format.h"
#include "bench/transfer/transfer_meter.h"

namespace saccade::bench {
namespace {

using gpu::Direction;
using gpu::Traffic;

struct Mode {
  const char* key;
  const char* label;
  gpu::TransferOptions options;
};

constexpr Mode pageable{"pageable", "pageable", {Memory::pageable}};
constexpr Mode pinned{"pinned", "pinned", {Memory::pinned}};
constexpr std::array modes{
    pageable,
    pinned,
    Mode{"write_combined", "write-combined", {.mode = Memory::pinned, .write_combined = true}},
    Mode{"mapped", "mapped", {Memory::mapped}},
    Mode{"managed_prefetch", "managed, prefetch", {Memory::managed}},
    Mode{"managed_faults", "managed, faults", {.mode = Memory::managed, .prefetch = false}}};

constexpr std::array stream_counts{1, 2, 4, 8, 16};
constexpr int most_copies = 16;

const char* name_of(Direction direction) {
  constexpr std::array names{"up", "down", "in turn", "at once"};
  return names.at(static_cast<std::size_t>(direction));
}

const Figure& figure_of(const Table::Line& line, std::string_view key) {
  return *std::ranges::find(line.figures, key, &Figure::key);
}

// The rate that one mode keeps up in large copies, and the first size to come near it.
struct Peak {
  Figure bandwidth;
  std::size_t knee = 0;
};

// The median of the three largest sizes that were measured. A curve's highest point is often
// noise, or a copy that fits the CPU's cache.
Figure sustained_rate(const Table& by_size, const Mode& mode) {
  constexpr std::size_t sizes_counted = 3;
  std::vector<Figure> largest;
  for (auto line = by_size.lines.rbegin(); line != by_size.lines.rend(); ++line) {
    const Figure& figure = figure_of(*line, mode.key);
    if (!figure.samples.empty() && largest.size() < sizes_counted) {
      largest.push_back(figure);
    }
  }
  std::ranges::sort(largest, {}, [](const Figure& figure) { return median(figure); });
  return largest.empty() ? Figure{} : largest[largest.size() / 2];
}

Peak find_peak(const Table& by_size, const Mode& mode) {
  Peak peak{sustained_rate(by_size, mode)};
  for (const Table::Line& line : by_size.lines) {
    const double rate = median(figure_of(line, mode.key));
    if (rate > 0 && rate >= 0.9 * median(peak.bandwidth)) {
      peak.knee = std::stoull(line.key);
      break;
    }
  }
  return peak;
}

Table peak_table(const Table& up, const Table& down) {
  Table table{"peak", "Each mode in large copies", "GB/s up", Table::Chart::bars};
  const auto knee = [](const Peak& peak) {
    return peak.knee == 0 ? std::vector<double>()
                          : std::vector{static_cast<double>(peak.knee) / kibibyte};
  };
  for (const Mode& mode : modes) {
    const Peak going_up = find_peak(up, mode);
    const Peak going_down = find_peak(down, mode);
    table.lines.push_back({mode.key,
                           mode.label,
                           {{"up", "up, GB/s", going_up.bandwidth.samples},
                            {"down", "down, GB/s", going_down.bandwidth.samples},
                            {"up_90_percent_kib", "90% up from, KiB", knee(going_up)},
                            {"down_90_percent_kib", "90% down from, KiB", knee(going_down)}}});
  }
  return table;
}

double both_ways_rate(const Table& both_ways, std::string_view key) {
  return median(std::ranges::find(both_ways.lines, key, &Table::Line::key)->figures.front());
}

std::string advice(const Table& up, const Peak& pinned_up) {
  const double plain = median(find_peak(up, pageable).bandwidth);
  const double gain = plain > 0 ? median(pinned_up.bandwidth) / plain : 0;
  const std::string sizes =
      fmt::format("Copies of {} reach 90% of that upload speed.", size_label(pinned_up.knee));
  return gain < 1.1 ? sizes
                    : fmt::format(
                          "{} Pageable memory uploads {:.1f} times slower, so keep "
                          "pipeline.transfer: pinned.",
                          sizes, gain);
}

std::string answer(const Table& up, const Table& down, const Table& both_ways) {
  const Peak going_up = find_peak(up, pinned);
  const Peak going_down = find_peak(down, pinned);
  if (going_up.knee == 0 || going_down.knee == 0) {
    return "Pinned memory could not be measured; the notes say why.";
  }
  std::string text =
      fmt::format("Pinned memory moves {} GB/s up to the card and {} GB/s down",
                  rounded(median(going_up.bandwidth)), rounded(median(going_down.bandwidth)));
  if (const double at_once = both_ways_rate(both_ways, "pinned_at_once"); at_once > 0) {
    text += fmt::format(", or {} GB/s both ways at once", rounded(at_once));
  }
  return text + ". " + advice(up, going_up);
}

class Sweep {
 public:
  Sweep(gpu::Bus& bus, const gpu::Device& device, double seconds)
      : bus_(bus),
        device_(device),
        seconds_(seconds),
        // A route may take twice its bytes, and others may want some of the card meanwhile.
        largest_(std::clamp(std::bit_floor(bus.free_bytes() / 4), 64 * kibibyte, largest_copy)),
        sizes_(copy_sizes(largest_)),
        meter_(seconds, 2 * modes.size() * sizes_.size() + 3 * stream_counts.size() + 4) {}

  Report run() {
    Report report{.benchmark = "transfer", .conditions = machine_conditions(device_)};
    report.conditions.emplace_back("pcie", describe(link_under_load()));
    report.conditions.emplace_back("copy_engines", std::to_string(device_.copy_engines));
    report.conditions.emplace_back(
        "repeats", fmt::format("{} to {}, after a warm-up", BandwidthMeter::fewest_repeats,
                               BandwidthMeter::most_repeats));
    const Table up = sweep_sizes(Direction::up, "Up to the card, by the size of a copy");
    const Table down = sweep_sizes(Direction::down, "Down from the card, by the size of a copy");
    const Table both_ways = compare_both_ways(median(find_peak(up, pageable).bandwidth));
    report.tables = {peak_table(up, down), up, down, sweep_streams(), both_ways};
    report.answer = answer(up, down, both_ways);

    if (largest_ < largest_copy) {
      note(fmt::format("Sizes stop at {}, because the card has only {} free.", size_label(largest_),
                       format_bytes(bus_.free_bytes())));
    }
    note(
        "A mode's rate is the median of its three largest sizes that were measured, and 90% is of "
        "that rate. Smaller copies can be faster, when they fit the CPU's cache.");
    note(
        "Only the crossing is timed. Write-combined staging also costs the CPU a copy of each "
        "frame, and results never use it, because the CPU reads it slowly. Managed memory starts "
        "each repeat on the far side. Mapped memory is read and written by a kernel.");
    report.notes = notes_;
    return report;
  }

 private:
  void note(const std::string& text) {
    if (std::ranges::find(notes_, text) == notes_.end()) {
      notes_.push_back(text);
    }
  }

  // This also brings the card out of its idle clocks.
  std::optional<gpu::PcieLink> link_under_load() {
    try {
      const auto route = bus_.open({pinned.options, Direction::up, largest_ / 16});
      const double load_seconds = std::min(0.2, seconds_ / 20);
      const auto until =
          std::chrono::steady_clock::now() + std::chrono::duration<double>(load_seconds);
      while (std::chrono::steady_clock::now() < until) {
        route->cross();
      }
      auto link = std::async(std::launch::async, [&] { return bus_.link(); });
      while (link.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
        route->cross();
      }
      return link.get();
    } catch (const std::exception& error) {
      note(fmt::format("The PCIe link could not be read under load: {}.", error.what()));
      return std::nullopt;
    }
  }

  std::string describe(const std::optional<gpu::PcieLink>& link) {
    if (!link) {
      return "unknown";
    }
    if (link->width < link->card_width) {
      note(fmt::format("The card uses {} of its {} PCIe lanes. Another slot may give it more.",
                       link->width, link->card_width));
    }
    return fmt::format("generation {} x{}, at most {} GB/s each way", link->generation, link->width,
                       rounded(gpu::gigabytes_per_second(*link)));
  }

  bool allows(const Mode& mode) {
    try {
      gpu::check_transfer(mode.options, device_);
      return true;
    } catch (const UsageError& error) {
      note(fmt::format("Not measured: {}.", error.what()));
      return false;
    }
  }

  // No samples when it fails.
  std::vector<double> measure(const Mode& mode, const Traffic& traffic) {
    try {
      return meter_.measure(*bus_.open(traffic), traffic.total_bytes());
    } catch (const std::exception& error) {
      note(fmt::format("Not measured: {}, {}, {}: {}.", mode.label, name_of(traffic.direction),
                       size_label(traffic.bytes), error.what()));
      return {};
    }
  }

  // Stops at the first size that fails or would take too long.
  void trace_curve(const Mode& mode, Direction direction, Table& table) {
    log::info("measuring {}, {}", mode.label, name_of(direction));
    double last_rate = 0;
    for (std::size_t index = 0; index < sizes_.size(); ++index) {
      const std::size_t size = sizes_[index];
      const auto copies = static_cast<int>(
          std::clamp<std::size_t>(std::min(16 * mebibyte, largest_) / size, 1, most_copies));
      const Traffic traffic{mode.options, direction, size, copies};
      if (index > 0 && !meter_.can_afford(traffic.total_bytes(), last_rate)) {
        note(fmt::format("Not measured: {}, {}, from {}, which needs a larger --seconds.",
                         mode.label, name_of(direction), size_label(size)));
        return;
      }
      Figure& figure = table.lines[index].figures.back();
      figure.samples = measure(mode, traffic);
      if (figure.samples.empty()) {
        return;
      }
      last_rate = median(figure);
    }
  }

  Table sweep_sizes(Direction direction, const std::string& title) {
    Table table{name_of(direction), title, "GB/s", Table::Chart::curves};
    for (const std::size_t size : sizes_) {
      table.lines.push_back({std::to_string(size), size_label(size)});
    }
    for (const Mode& mode : modes) {
      for (Table::Line& line : table.lines) {
        line.figures.push_back({mode.key, mode.label});
      }
      if (allows(mode)) {
        trace_curve(mode, direction, table);
      }
    }
    return table;
  }

  Table sweep_streams() {
    log::info("measuring several streams");
    const std::size_t size = std::min(mebibyte, largest_ / most_copies);
    Table table{"streams",
                fmt::format("{} copies of {}, by the number of streams that share them",
                            most_copies, size_label(size)),
                "GB/s", Table::Chart::curves};
    for (const int streams : stream_counts) {
      const auto figure = [&](const Mode& mode, Direction direction) {
        return Figure{fmt::format("{}_{}", mode.key, name_of(direction)),
                      fmt::format("{} {}", mode.label, name_of(direction)),
                      measure(mode, {mode.options, direction, size, most_copies, streams})};
      };
      table.lines.push_back({std::to_string(streams),
                             std::to_string(streams),
                             {figure(pageable, Direction::up), figure(pinned, Direction::up),
                              figure(pinned, Direction::down)}});
    }
    return table;
  }

  Table compare_both_ways(double slowest_rate) {
    log::info("measuring both directions");
    std::size_t size = largest_ / 2;
    while (size > mebibyte && !meter_.can_afford(2 * size, slowest_rate)) {
      size /= 2;
    }
    Table table{"both_ways", fmt::format("{} each way, in turn and at once", size_label(size)),
                "GB/s, both directions summed", Table::Chart::bars};
    for (const Mode& mode : {pageable, pinned}) {
      for (const Direction direction : {Direction::both_in_turn, Direction::both_at_once}) {
        const char* order = direction == Direction::both_in_turn ? "in_turn" : "at_once";
        table.lines.push_back(
            {fmt::format("{}_{}", mode.key, order),
             fmt::format("{}, {}", mode.label, name_of(direction)),
             {{"bandwidth", "GB/s", measure(mode, {mode.options, direction, size})}}});
      }
    }
    return table;
  }

  gpu::Bus& bus_;
  const gpu::Device& device_;
  double seconds_;
  std::size_t largest_;
  std::vector<std::size_t> sizes_;
  BandwidthMeter meter_;
  std::vector<std::string> notes_;
};

}  // namespace

Report measure_transfer(gpu::Bus& bus, const gpu::Device& device, double seconds) {
  return Sweep(bus, device, seconds).run();
}

}  // namespace saccade::bench
