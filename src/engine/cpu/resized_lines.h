#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "compute/area_sampling.h"
#include "compute/filtered_sampling.h"
#include "compute/linear_sampling.h"
#include "engine/cpu/byte_picker.h"

// The filters of compute/, a line of the placed picture at a time, for preprocess.cpp. A line runs
// along the stored rows. Each step is a plain loop over arrays, which the compiler vectorises.
namespace saccade::engine::cpu {

// The slot's axes as they lie in the stored picture.
struct LineAxes {
  explicit LineAxes(const FrameSlot& slot)
      : columns(slot.across),
        rows(slot.down),
        length(slot.placement.width),
        count(slot.placement.height) {
    if (slot.picture.orientation.transpose) {
      std::swap(columns, rows);
      std::swap(length, count);
    }
  }

  AxisMap columns;
  AxisMap rows;
  int length;  // Of a line.
  int count;
};

// Three arrays, for the planes or for the colours, each with room for a BytePicker to write.
template <typename Number>
class Channels {
 public:
  explicit Channels(int length) : pitch_(length + BytePicker::slack), numbers_(3 * pitch_) {}

  Number* operator[](int channel) { return numbers_.data() + channel * pitch_; }

  // Cheap to copy, so that a loop can keep it in registers.
  struct View {
    Number* first;
    Number* second;
    Number* third;

    Rgb get(int index) const { return {first[index], second[index], third[index]}; }

    void set(int index, const Rgb& levels) const {
      first[index] = levels.red;
      second[index] = levels.green;
      third[index] = levels.blue;
    }
  };

  View view() { return {(*this)[0], (*this)[1], (*this)[2]}; }

 private:
  std::ptrdiff_t pitch_;
  std::vector<Number> numbers_;
};

using Levels = Channels<int>::View;

// For loops that read no element that they write at another index.
#ifdef __clang__
#define SACCADE_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define SACCADE_INDEPENDENT _Pragma("GCC ivdep")
#endif

// Calls set(index, levels) for each of `count` pixels, whose samples get(plane, index) gives.
template <typename Get, typename Set>
void convert_each(const FrameSlot& slot, int count, Get get, Set set) {
  const auto convert = [=, color = slot.color](ColorMatrix matrix) {
    SACCADE_INDEPENDENT
    for (int index = 0; index < count; ++index) {
      set(index, to_rgb(color, matrix, get(0, index), get(1, index), get(2, index)));
    }
  };
  // With a constant, the loop has no branch.
  slot.picture.matrix == ColorMatrix::rgb ? convert(ColorMatrix::rgb) : convert(ColorMatrix::bt601);
}

inline const std::uint8_t* row_of(const std::uint8_t* first_row, const Plane& plane, int row) {
  return first_row + static_cast<std::ptrdiff_t>(row) * plane.pitch;
}

template <typename Sample>
class LinearLines {
 public:
  LinearLines(const FrameSlot& slot, const InputFormat& /*format*/) : slot_(slot), axes_(slot) {
    std::vector<int> columns(2 * axes_.length);
    for (int index = 0; index < axes_.length; ++index) {
      const Taps taps = find_taps(axes_.columns, index);
      columns[index] = taps.first;
      columns[axes_.length + index] = taps.second;
      weights_.push_back(taps.weight);
    }
    if (std::ranges::max(weights_) == 0) {
      columns.resize(axes_.length);
    }
    taps_ = static_cast<int>(columns.size());
    std::vector<int> offsets(taps_);
    for (int plane = 0; plane < 3; ++plane) {
      std::ranges::transform(columns, offsets.begin(), [&](int column) {
        return (column >> shift_across(slot.picture, plane)) * slot.picture.planes[plane].step;
      });
      pickers_.emplace_back(offsets, sizeof(Sample));
    }
  }

  void work_out(int line, Levels levels) {
    const Taps taps = find_taps(axes_.rows, line);
    const Levels upper = blended(taps.first);
    const Levels lower = blended(taps.second);
    const int length = axes_.length;
    SACCADE_INDEPENDENT
    for (int index = 0; index < length; ++index) {
      levels.set(index, blend_rows(upper.get(index), lower.get(index), taps.weight));
    }
  }

 private:
  // A stored row, resized along its length. Neighbouring rows are kept apart, for the next line.
  Levels blended(int row) {
    const Levels result = rows_[row % 2].view();
    if (std::exchange(row_numbers_[row % 2], row) == row) {
      return result;
    }
    const Levels pixels = converted(row);
    const int length = axes_.length;
    const int second = taps_ - length;
    const int* weights = weights_.data();
    SACCADE_INDEPENDENT
    for (int index = 0; index < length; ++index) {
      result.set(index, blend(pixels.get(index), pixels.get(second + index), weights[index]));
    }
    return result;
  }

  // Each pixel's first tap, and then each one's second unless none has a weight.
  Levels converted(int row) {
    for (int index = 0; index < 3; ++index) {
      const Plane& plane = slot_.picture.planes[index];
      pickers_[index].pick(row_of(plane.data, plane, row >> shift_down(slot_.picture, index)),
                           samples_[index]);
    }
    const Levels pixels = pixels_.view();
    const std::array<const Sample*, 3> samples{samples_[0], samples_[1], samples_[2]};
    convert_each(
        slot_, taps_, [=](int plane, int index) { return samples[plane][index]; },
        [=](int index, const Rgb& levels) { pixels.set(index, levels); });
    return pixels;
  }

  const FrameSlot& slot_;
  LineAxes axes_;
  int taps_ = 0;
  std::vector<int> weights_;
  std::vector<BytePicker> pickers_;
  Channels<Sample> samples_{2 * axes_.length};
  Channels<int> pixels_{2 * axes_.length};
  std::array<Channels<int>, 2> rows_{Channels<int>(axes_.length), Channels<int>(axes_.length)};
  std::array<int, 2> row_numbers_{-1, -1};
};

template <typename Sample>
class AreaLines {
 public:
  AreaLines(const FrameSlot& slot, const InputFormat& /*format*/) : slot_(slot), axes_(slot) {
    std::vector<Footprint> footprints;
    footprints.reserve(axes_.length);
    for (int index = 0; index < axes_.length; ++index) {
      footprints.emplace_back(axes_.columns, index);
    }
    const int first = std::min(footprints.front().first(0), footprints.back().first(0));
    const int last = std::max(footprints.front().last(0), footprints.back().last(0));
    for (int plane = 0; plane < 3; ++plane) {
      if (row_owner(slot.picture, plane) == plane) {
        bytes_[plane] = find_row_bytes<Sample>(slot.picture, plane, first, last);
        column_sums_[plane].resize(bytes_[plane].count / sizeof(Sample));
      }
      list_taps(plane, footprints);
    }
  }

  void work_out(int line, Levels levels) {
    const Footprint rows(axes_.rows, line);
    for (int plane = 0; plane < 3; ++plane) {
      if (!column_sums_[plane].empty()) {
        add_rows(plane, rows);
      }
      add_columns(plane);
    }
    const std::array<const std::uint32_t*, 3> sums{sums_[0], sums_[1], sums_[2]};
    convert_each(
        slot_, axes_.length, [=](int plane, int index) { return mean_sample(sums[plane][index]); },
        [=](int index, const Rgb& converted) { levels.set(index, converted); });
  }

 private:
  using Sum = ColumnSum<Sample>;

  // The first sample under each pixel, or the second, and so on. Some may have no share.
  struct Tap {
    BytePicker picker;
    std::vector<Sum> shares;
  };

  void list_taps(int index, const std::vector<Footprint>& footprints) {
    const Plane& plane = slot_.picture.planes[index];
    const int shift = shift_across(slot_.picture, index);
    std::vector<std::vector<Sum>> shares;
    for (int pixel = 0; pixel < axes_.length; ++pixel) {
      footprints[pixel].for_each(shift, [&](int sample, std::uint32_t share) {
        const std::size_t tap = sample - footprints[pixel].first(shift);
        if (tap == shares.size()) {
          shares.emplace_back(axes_.length);
        }
        shares[tap][pixel] = static_cast<Sum>(share);
      });
    }
    const auto start = static_cast<int>(plane.data - bytes_[row_owner(slot_.picture, index)].begin);
    std::vector<int> offsets(axes_.length);
    for (int tap = 0; tap < std::ssize(shares); ++tap) {
      std::ranges::transform(footprints, offsets.begin(), [&](const Footprint& footprint) {
        const int sample = std::min(footprint.first(shift) + tap, footprint.last(shift));
        return (start + sample * plane.step) * int{sizeof(Sum) / sizeof(Sample)};
      });
      taps_[index].push_back({BytePicker(offsets, sizeof(Sum)), std::move(shares[tap])});
    }
  }

  void add_rows(int plane, const Footprint& rows) {
    Sum* sums = column_sums_[plane].data();
    const std::size_t count = column_sums_[plane].size();
    std::fill_n(sums, count, 0);
    rows.for_each(shift_down(slot_.picture, plane), [&](int row, std::uint32_t share) {
      const auto* samples = reinterpret_cast<const Sample*>(
          row_of(bytes_[plane].begin, slot_.picture.planes[plane], row));
      const auto factor = static_cast<Sum>(share);
      SACCADE_INDEPENDENT
      for (std::size_t index = 0; index < count; ++index) {
        sums[index] += static_cast<Sum>(samples[index] * factor);
      }
    });
  }

  void add_columns(int plane) {
    std::uint32_t* sums = sums_[plane];
    Sum* picked = picked_.data();
    const int length = axes_.length;
    std::fill_n(sums, length, 0);
    for (const Tap& tap : taps_[plane]) {
      tap.picker.pick(column_sums_[row_owner(slot_.picture, plane)].data(), picked);
      const Sum* shares = tap.shares.data();
      SACCADE_INDEPENDENT
      for (int index = 0; index < length; ++index) {
        sums[index] += std::uint32_t{picked[index]} * shares[index];
      }
    }
  }

  const FrameSlot& slot_;
  LineAxes axes_;
  std::array<RowBytes, 3> bytes_;  // These two are empty for a plane that another owns.
  std::array<std::vector<Sum>, 3> column_sums_;
  std::array<std::vector<Tap>, 3> taps_;
  std::vector<Sum> picked_ = std::vector<Sum>(axes_.length + BytePicker::slack);
  Channels<std::uint32_t> sums_{axes_.length};
};

// A pixel at a time: Pillow's filters, which are for small crops, and the area of scattered pixels.
template <typename Sample, typename Span>
class PixelLines {
 public:
  PixelLines(const FrameSlot& slot, const InputFormat& format)
      : slot_(slot), axes_(slot), bicubic_(format.bicubic) {
    for (int index = 0; index < axes_.length; ++index) {
      columns_.push_back(span(axes_.columns, index));
    }
  }

  void work_out(int line, Levels levels) const {
    const bool transpose = slot_.picture.orientation.transpose;
    const Span rows = span(axes_.rows, line);
    for (int index = 0; index < axes_.length; ++index) {
      const Span& columns = columns_[index];
      levels.set(index, filter_pixel<Sample>(slot_, transpose ? rows : columns,
                                             transpose ? columns : rows));
    }
  }

 private:
  Span span(const AxisMap& axis, int index) const {
    if constexpr (std::is_same_v<Span, Reach>) {
      return Reach(axis, index, bicubic_);
    } else {
      return Footprint(axis, index);
    }
  }

  const FrameSlot& slot_;
  LineAxes axes_;
  bool bicubic_;
  std::vector<Span> columns_;
};

}  // namespace saccade::engine::cpu
