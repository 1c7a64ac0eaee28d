#include "video/rtsp/loss_watch.h"

#include <algorithm>
#include <utility>

namespace saccade::video {
namespace {

// In packets: more than sound ever puts between two of the video's, and more than a frame has.
constexpr int longest_habitual_skip = 64;
constexpr int longest_inner_loss = 2000;

constexpr int first_backward_skip = 0x8000;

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
  const std::int64_t step = stamp - std::exchange(last_stamp_, stamp).value_or(stamp);
  const std::int64_t usual = std::ranges::max(steps_);
  std::shift_right(steps_.begin(), steps_.end(), 1);
  steps_.front() = step;
  if (usual <= 0) {
    return std::nullopt;
  }
  return std::max<std::int64_t>((step + usual / 2) / usual - 1, 0);
}

bool LossWatch::follows_loss(const Frame& frame) {
  const std::optional<std::int64_t> counted = count_missing(frame.stamp);
  const std::int64_t missing = counted.value_or(0);
  const bool skips = frame.skipped > 0;
  bool lost = false;
  if (frame.follows_broken) {
    lost = true;
  } else if (!frame.has_references) {
    lost = skips && (!is_reliable_ || missing > 0);
  } else if (!*frame.has_references) {
    // Some encoders number their pictures carelessly, so that alone proves nothing.
    lost = skips || missing > 0;
  } else {
    lost = missing >= (skips_by_habit() ? shortest_hidden_wrap : shortest_hidden_loss) &&
           missing <= frame.skipped && frame.skipped < first_backward_skip;
  }
  harmless_ <<= 1;
  harmless_[0] = skips && frame.skipped <= longest_habitual_skip && !lost && counted == 0;
  return lost && !frame.starts_afresh;
}

}  // namespace saccade::video
