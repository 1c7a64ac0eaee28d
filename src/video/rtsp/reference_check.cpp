#include "video/rtsp/reference_check.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>
#include <vector>

#include "video/rtsp/bit_reader.h"

namespace saccade::video {
namespace {

// frame_num rises by one after each reference picture (H.264, 7.4.3).
class H264Check final : public ReferenceCheck {
 public:
  std::optional<bool> has_references(const AccessUnit& frame) override {
    for (const std::string_view set : frame.sequence_sets) {
      read_sequence_set(BitReader(set));
    }
    BitReader slice(frame.first_slice);
    slice.bits(8);
    slice.skip_numbers(3);
    slice.bits(has_separate_planes_ ? 2 : 0);
    const std::uint32_t number = slice.bits(number_bits_);
    if (number_bits_ == 0 || !slice.is_sound()) {
      return std::nullopt;
    }
    const auto before = std::exchange(last_reference_, number - (frame.is_reference ? 0 : 1));
    return before ? std::optional((number - *before) % (1U << number_bits_) <= 1) : std::nullopt;
  }

 private:
  void read_sequence_set(BitReader set) {
    constexpr std::array high_profiles{44U, 83U, 86U, 100U, 110U, 118U, 122U, 128U, 138U, 244U};
    const std::uint32_t profile = set.bits(16) & 0xffU;
    set.bits(16);
    set.number();
    has_separate_planes_ = false;
    if (std::ranges::count(high_profiles, profile) > 0) {
      const bool is_full_chroma = set.number() == 3;
      has_separate_planes_ = is_full_chroma && set.flag();
      set.skip_numbers(2);
      set.flag();
      if (set.flag()) {
        skip_scaling_lists(set, is_full_chroma ? 12 : 8);
      }
    }
    const int bits = set.number(12) + 4;
    number_bits_ = set.is_sound() ? bits : 0;
  }

  static void skip_scaling_lists(BitReader& set, int count) {
    for (int list = 0; list < count; ++list) {
      int scale = set.flag() ? 8 : 0;
      for (int left = list < 6 ? 16 : 64; left > 0 && scale != 0; --left) {
        scale = (scale + set.signed_number()) % 256;
      }
    }
  }

  int number_bits_ = 0;
  bool has_separate_planes_ = false;
  std::optional<std::uint32_t> last_reference_;
};

// Each picture lists those that are still to be kept. So it can list only the picture before it,
// and what that one listed (HEVC, 8.3.2).
class HevcCheck final : public ReferenceCheck {
 public:
  std::optional<bool> has_references(const AccessUnit& frame) override {
    constexpr unsigned sequence_set_type = 33;
    for (const std::string_view bytes : frame.sequence_sets) {
      if (BitReader set(bytes); (set.bits(16) >> 9U & 63U) == sequence_set_type) {
        read_sequence_set(set);
      }
    }
    for (const std::string_view bytes : frame.picture_sets) {
      read_picture_set(BitReader(bytes));
    }
    BitReader slice(frame.first_slice);
    slice.bits(17 + (frame.starts_afresh ? 1 : 0));
    slice.number();
    slice.bits(extra_bits_);
    slice.number();
    slice.bits((has_output_flag_ ? 1 : 0) + (has_separate_planes_ ? 2 : 0));
    const int order = frame.is_idr ? 0 : static_cast<int>(slice.bits(order_bits_));
    Distances kept = frame.is_idr ? Distances() : read_slice_distances(slice);
    if (order_bits_ == 0 || !slice.is_sound()) {
      return std::nullopt;
    }
    for (int& one : kept) {
      one = (order + one) & ((1 << order_bits_) - 1);
    }
    const bool has_all =
        std::ranges::all_of(kept, [&](int one) { return std::ranges::count(kept_, one) > 0; });
    kept.push_back(order);
    return std::exchange(kept_, kept).empty() ? std::nullopt : std::optional(has_all);
  }

 private:
  // In picture order, to those before and then to those after, the nearest first.
  using Distances = std::vector<int>;

  static constexpr int most_kept = 16;
  static constexpr int longest_distance = 1 << 15;

  void read_sequence_set(BitReader& set) {
    const int sublayers = static_cast<int>(set.bits(8) >> 1U & 7U);
    skip_profiles(set, sublayers);
    set.number();
    has_separate_planes_ = set.number() == 3 && set.flag();
    set.skip_numbers(2);
    set.skip_numbers(set.flag() ? 6 : 2);  // A conformance window, and the bit depths.
    const int bits = set.number(12) + 4;
    set.skip_numbers(3 * (set.flag() ? sublayers + 1 : 1) + 6);
    if (const bool scales = set.flag(); scales && set.flag()) {
      skip_scaling_lists(set);
    }
    if ((set.bits(3) & 1U) != 0) {  // PCM.
      set.bits(8);
      set.skip_numbers(2);
      set.flag();
    }
    listed_.clear();
    for (int left = set.number(64); left > 0; --left) {
      listed_.push_back(read_distances(set, false));
    }
    order_bits_ = set.is_sound() ? bits : 0;
  }

  static void skip_profiles(BitReader& set, int sublayers) {
    set.bits(96);
    int more = 0;
    for (int layer = 0; layer < (sublayers > 0 ? 8 : 0); ++layer) {
      const std::uint32_t present = set.bits(2);
      more += layer < sublayers ? static_cast<int>(88 * (present >> 1U) + 8 * (present & 1U)) : 0;
    }
    set.bits(more);
  }

  static void skip_scaling_lists(BitReader& set) {
    for (const auto& [lists, numbers] : {std::pair(6, 16), {6, 64}, {8, 65}}) {
      for (int list = 0; list < lists; ++list) {
        set.skip_numbers(set.flag() ? numbers : 1);
      }
    }
  }

  void read_picture_set(BitReader set) {
    set.bits(16);
    set.skip_numbers(2);
    has_output_flag_ = (set.bits(2) & 1U) != 0;
    extra_bits_ = static_cast<int>(set.bits(3));
  }

  Distances read_slice_distances(BitReader& slice) const {
    if (!slice.flag() || listed_.empty()) {
      return read_distances(slice, true);
    }
    const std::size_t index = slice.bits(static_cast<int>(std::bit_width(listed_.size() - 1)));
    return listed_[std::min(index, listed_.size() - 1)];
  }

  Distances read_distances(BitReader& bits, bool is_in_slice) const {
    if (!listed_.empty() && bits.flag()) {
      const int back = is_in_slice ? bits.number(static_cast<int>(listed_.size()) - 1) : 0;
      return predict_distances(bits, listed_[listed_.size() - 1 - back]);
    }
    Distances distances;
    const int before = bits.number(most_kept);
    const int after = bits.number(most_kept);
    for (const auto& [count, sign] : {std::pair(before, -1), {after, 1}}) {
      for (int distance = 0, left = count; left > 0; --left) {
        distance += sign * (bits.number(longest_distance) + 1);
        distances.push_back(distance);
        bits.flag();
      }
    }
    return distances;
  }

  static Distances predict_distances(BitReader& bits, Distances earlier) {
    const int sign = bits.flag() ? -1 : 1;
    const int shift = sign * (bits.number(longest_distance) + 1);
    earlier.push_back(0);
    Distances distances;
    for (const int distance : earlier) {
      if (const bool is_used = bits.flag(); (is_used || bits.flag()) && distance + shift != 0) {
        distances.push_back(distance + shift);
      }
    }
    std::ranges::sort(distances, {}, [](int one) { return std::pair(one > 0, std::abs(one)); });
    return distances;
  }

  int order_bits_ = 0;
  int extra_bits_ = 0;
  bool has_output_flag_ = false;
  bool has_separate_planes_ = false;
  std::vector<Distances> listed_;  // In the sequence parameter set.
  std::vector<int> kept_;          // The low bits of their picture order.
};

}  // namespace

std::unique_ptr<ReferenceCheck> make_reference_check(AVCodecID codec) {
  if (codec == AV_CODEC_ID_H264) {
    return std::make_unique<H264Check>();
  }
  return std::make_unique<HevcCheck>();
}

}  // namespace saccade::video
