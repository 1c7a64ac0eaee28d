#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace saccade::result {

// What a task gives each object beside its box.
enum class ExtraKind : std::uint8_t {
  none,
  keypoints,  // An x and a y in pixels, and a score, for each point.
  corners,    // An x and a y in pixels for each of an oriented box's four.
  mask,       // Whole numbers, as tasks/segment/mask.h reads them.
};

// One object's part of its frame's Extras.
struct Extra {
  ExtraKind kind = ExtraKind::none;
  std::uint32_t first = 0;
  std::uint32_t count = 0;

  friend bool operator==(const Extra&, const Extra&) = default;
};

// One store for all the objects of a frame, so that sorting or dropping them moves none of it.
class Extras {
 public:
  Extra add(ExtraKind kind, std::span<const float> values) { return append(kind, values, values_); }

  Extra add_mask(std::span<const std::uint32_t> words) {
    return append(ExtraKind::mask, words, words_);
  }

  Extra add_copy(const Extras& from, const Extra& extra) {
    return extra.kind == ExtraKind::mask ? add_mask(from.mask(extra))
                                         : add(extra.kind, from[extra]);
  }

  // For any kind but a mask.
  std::span<const float> operator[](const Extra& extra) const {
    return std::span(values_).subspan(extra.first, extra.count);
  }

  std::span<const std::uint32_t> mask(const Extra& extra) const {
    return std::span(words_).subspan(extra.first, extra.count);
  }

  friend bool operator==(const Extras&, const Extras&) = default;

 private:
  template <typename Number>
  static Extra append(ExtraKind kind, std::span<const Number> numbers, std::vector<Number>& store) {
    const Extra added{kind, static_cast<std::uint32_t>(store.size()),
                      static_cast<std::uint32_t>(numbers.size())};
    store.insert(store.end(), numbers.begin(), numbers.end());
    return added;
  }

  std::vector<float> values_;
  std::vector<std::uint32_t> words_;
};

}  // namespace saccade::result
