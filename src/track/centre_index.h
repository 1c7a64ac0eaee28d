#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "track/motion.h"

namespace saccade::track {

// Finds the shapes whose centres lie in an area, 64 at a time. Each axis is cut into stripes, and
// each cut has a bit for every centre before it.
class CentreIndex {
 public:
  void build(std::span<const Shape> shapes);

  // Calls `visit(index)` in order of index, for those in the area and a few around it.
  template <typename Visit>
  void for_each_near(const Box& area, Visit visit) const {
    const std::uint64_t* left = cut(0, stripe_of(0, area.left));
    const std::uint64_t* right = cut(0, stripe_of(0, area.right) + 1);
    const std::uint64_t* top = cut(1, stripe_of(1, area.top));
    const std::uint64_t* bottom = cut(1, stripe_of(1, area.bottom) + 1);
    for (int word = 0; word < words_; ++word) {
      std::uint64_t bits = right[word] & ~left[word] & bottom[word] & ~top[word];
      for (; bits != 0; bits &= bits - 1) {
        visit(word * 64 + std::countr_zero(bits));
      }
    }
  }

 private:
  static constexpr int stripes = 32;

  int stripe_of(int axis, float position) const {
    // In this order, NaN becomes 0.
    const float stripe = std::max(0.0F, (position - start_[axis]) * density_[axis]);
    return static_cast<int>(std::min(stripe, stripes - 1.0F));
  }
  int offset(int axis, int stripe) const { return (axis * (stripes + 1) + stripe) * words_; }
  const std::uint64_t* cut(int axis, int stripe) const {
    return bits_.data() + offset(axis, stripe);
  }

  int words_ = 0;
  std::array<float, 2> start_{};
  std::array<float, 2> density_{};  // Stripes for each pixel.
  std::vector<std::uint64_t> bits_;
};

}  // namespace saccade::track
