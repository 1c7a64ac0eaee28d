#include "video/sleep/packet_growth.h"

#include <algorithm>
#include <array>
#include <utility>

namespace saccade::video {
namespace {

constexpr std::size_t groups_kept = 5;
constexpr std::size_t most_packets = 4096;
constexpr double window_seconds = 0.3;
constexpr double least_factor = 1.5;

// Where nothing changes, packets are so small that a clock in the picture's corner multiplies them.
constexpr double least_share_of_keyframe = 0.02;

}  // namespace

void PacketGrowth::begin_group(std::size_t bytes, double clock, bool was_quiet) {
  const double seconds = clock - std::exchange(began_, clock);
  if (was_quiet && current_.size() > 1 && seconds > 0) {
    const auto frames = static_cast<double>(current_.size());
    window_ = static_cast<std::size_t>(std::clamp(frames / seconds * window_seconds, 1.0, frames));
    quiet_.push_back(std::move(current_));
    if (quiet_.size() > groups_kept) {
      quiet_.pop_front();
    }
  }
  current_ = {0};
  keyframe_bytes_ = static_cast<double>(bytes);
  has_grown_ = false;
}

void PacketGrowth::add(std::size_t bytes) {
  if (current_.empty() || current_.size() > most_packets) {
    return;
  }
  current_.push_back(current_.back() + static_cast<double>(bytes));
  const std::size_t end = current_.size() - 1;
  if (!quiet_.empty() && !has_grown_) {
    const double recent = current_[end] - current_[end - std::min(end, window_)];
    has_grown_ =
        recent > least_factor * usual_bytes(end) + least_share_of_keyframe * keyframe_bytes_;
  }
}

// The median over the quiet groups. The packets just after a keyframe are small and vary much, so
// no place counts as less than its group's average.
double PacketGrowth::usual_bytes(std::size_t end) const {
  std::array<double, groups_kept> bytes{};
  std::ranges::transform(quiet_, bytes.begin(), [&](const Totals& totals) {
    const std::size_t packets = totals.size() - 1;
    const double average =
        totals.back() * static_cast<double>(window_) / static_cast<double>(packets);
    const std::size_t place = std::min(end, packets);
    return std::max(average, totals[place] - totals[place - std::min(place, window_)]);
  });
  const std::size_t middle = (quiet_.size() - 1) / 2;
  std::nth_element(bytes.begin(), bytes.begin() + middle, bytes.begin() + quiet_.size());
  return bytes.at(middle);
}

}  // namespace saccade::video
