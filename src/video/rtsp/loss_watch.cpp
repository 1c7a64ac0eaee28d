#include "video/rtsp/loss_watch.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace saccade::video {
namespace {

// In packets: more than sound ever puts between two of the video's, and more than a frame has.
constexpr int longest_habitual_skip = 64;
constexpr int longest_inner_loss = 2000;

constexpr int first_backward_skip = 0x8000;
constexpr std::size_t steps_compared = 8;
constexpr int deepest_reordering = 4;  // In steps.

// Pictures' own numbers start again at each keyframe, and wrap after 16 or more. So a loss of
// several frames can end on just the number that was expected.
constexpr int shortest_hidden_loss = 3;
constexpr int shortest_hidden_wrap = 15;

}  // namespace

bool LossWatch::is_loss(std::uint16_t skipped) const {
  const bool is_excused =
      skipped > longest_inner_loss || (skipped <= longest_habitual_skip && skips_by_habit());
  return skipped > 0 && !(is_reliable_ && is_excused);
}

// By the timestamps. Nothing until there is a step to compare with.
std::optional<std::int64_t> LossWatch::count_missing(std::int64_t stamp) {
  const std::int64_t step = stamp - latest_.value_or(stamp);
  const std::int64_t longest = steps_.empty() ? 0 : std::ranges::max(steps_);
  const std::int64_t sum = std::accumulate(steps_.begin(), steps_.end(), std::int64_t{0});
  const std::int64_t count = std::ssize(steps_);
  if (latest_) {
    steps_.push_back(std::max<std::int64_t>(step, 0));
  }
  if (steps_.size() > steps_compared) {
    steps_.pop_front();
  }
  if (step >= 0 || -step > deepest_reordering * longest) {
    latest_ = stamp;
  }
  if (sum == 0) {
    return std::nullopt;
  }
  return std::max<std::int64_t>(((step - longest) * count + sum / 2) / sum, 0);
}

bool LossWatch::follows_loss(const Frame& frame) {
  // Later than any before it by the clock, but not by its order: a keyframe has come between.
  const bool is_from_later_group = latest_ && frame.stamp > *latest_ && frame.order < latest_order_;
  const std::optional<std::int64_t> counted = count_missing(frame.stamp);
  const std::int64_t missing = counted.value_or(0);
  latest_order_ = latest_ == frame.stamp ? frame.order : latest_order_;
  const bool skips = frame.skipped > 0;
  bool lost = false;
  if (frame.follows_broken) {
    lost = true;
  } else if (!frame.has_references) {
    lost = skips && (!is_reliable_ || missing > 0);
  } else if (!*frame.has_references) {
    // Some encoders number their pictures carelessly, so that alone may prove nothing.
    lost = skips || missing > 0 || numbers_with_care_;
    group_is_orderly_ = group_is_orderly_ && (skips || missing > 0 || frame.starts_afresh);
  } else {
    const bool is_long =
        missing >= (skips_by_habit() ? shortest_hidden_wrap : shortest_hidden_loss);
    lost = skips && frame.skipped < first_backward_skip && missing <= frame.skipped &&
           (is_long || (is_from_later_group && !skips_by_habit()));
  }
  if (frame.starts_afresh) {
    numbers_with_care_ = std::exchange(group_is_orderly_, true);
  }
  harmless_ <<= 1;
  harmless_[0] = skips && frame.skipped <= longest_habitual_skip && !lost && counted == 0;
  return lost && !frame.starts_afresh;
}

}  // namespace saccade::video
