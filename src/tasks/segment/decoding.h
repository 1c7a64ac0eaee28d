#pragma once

#include <cstdint>

#include "tasks/detect/decoding.h"

// From an object's map of logits to the edges of its mask, for the CPU and for kernels alike. The
// map is enlarged bilinearly to the frame's own pixels, and the mask is where that is above 0. No
// bitmap is made: between two of the map's rows whose signs agree, a column has no edge.
namespace saccade::tasks {

constexpr int most_map_rows = 4096;

// Some of the frame's columns or rows, and where they lie on the map.
struct MaskAxis {
  // Those whose centres lie between `from` and `to`.
  SACCADE_HOST_DEVICE MaskAxis(const PlacedAxis& placed, int input_length, int map_length,
                               float from, float to)
      : first(static_cast<int>(ceilf(from - 0.5F))),
        end(static_cast<int>(ceilf(to - 0.5F))),
        cells(map_length) {
    const float per_input = static_cast<float>(map_length) / static_cast<float>(input_length);
    step = placed.length / placed.shown * per_input;
    offset = placed.start * per_input + (0.5F - placed.origin) * step - 0.5F;
  }

  SACCADE_HOST_DEVICE float position(int pixel) const {
    const float exact = offset + rounded_product(step, static_cast<float>(pixel));
    return fminf(fmaxf(exact, 0.0F), static_cast<float>(cells - 1));
  }

  // The cells that its pixels lie between.
  SACCADE_HOST_DEVICE int first_cell() const { return static_cast<int>(position(first)); }
  SACCADE_HOST_DEVICE int last_cell() const { return static_cast<int>(ceilf(position(end - 1))); }
  SACCADE_HOST_DEVICE int cell_count() const { return last_cell() - first_cell() + 1; }

  int first;
  int end;
  int cells;
  float step = 0;
  float offset = 0;
};

// One object's mask, or some of its columns.
class MaskDecoder {
 public:
  // `box` is in pixels of the frame. A mask made of prototypes is cut to it.
  SACCADE_HOST_DEVICE MaskDecoder(const OutputFormat& format, const RawOutput& output,
                                  int candidate, const Box& box, const Placement& placement)
      : MaskDecoder(format, output, extra_row(format, output, candidate),
                    format.extra.has_prototypes ? box : window_of(placement), placement) {}

  SACCADE_HOST_DEVICE int first_column() const { return across_.first; }
  SACCADE_HOST_DEVICE int end_column() const {
    return down_.first < down_.end ? across_.end : across_.first;
  }

  SACCADE_HOST_DEVICE MaskDecoder columns(int first, int end) const {
    MaskDecoder part = *this;
    part.across_.first = first;
    part.across_.end = end;
    return part;
  }

  // The patch is the part of the map under its columns, row by row.
  SACCADE_HOST_DEVICE int patch_size() const { return across_.cell_count() * down_.cell_count(); }

  SACCADE_HOST_DEVICE float patch_value(int index) const {
    const int pitch = across_.cell_count();
    const int cell =
        (down_.first_cell() + index / pitch) * across_.cells + across_.first_cell() + index % pitch;
    if (channels_ == 0) {
      return row_[cell];
    }
    const float* prototypes = prototypes_ + static_cast<std::ptrdiff_t>(cell) * channels_;
    float sum = 0;
    for (int channel = 0; channel < channels_; ++channel) {
      sum += row_[channel] * prototypes[channel];
    }
    return sum;
  }

  // Calls `give` with each of a column's edges, as MaskView numbers them.
  template <typename Give>
  SACCADE_HOST_DEVICE void trace(int column, const float* patch, Give give) const {
    const float position = across_.position(column);
    const float share = position - floorf(position);
    const int pitch = across_.cell_count();
    const float* left = patch + (static_cast<int>(position) - across_.first_cell());
    const float* right = left + (share > 0 ? 1 : 0);
    const int top = down_.first_cell();
    const int bottom = down_.last_cell();
    const auto logit_at = [&](int cell) {
      const int at = (cell - top) * pitch;
      return left[at] + rounded_product(share, right[at] - left[at]);
    };
    const std::uint32_t head = static_cast<std::uint32_t>(column) * frame_height_;
    bool inside = false;
    const auto reach = [&](int row, bool is_inside) {
      if (is_inside != inside) {
        give(head + static_cast<std::uint32_t>(row));
        inside = is_inside;
      }
    };
    float upper = logit_at(top);
    for (int cell = top, row = down_.first; row < down_.end; ++cell) {
      const float lower = logit_at(cell < bottom ? cell + 1 : bottom);
      const int stop = cell + 1 < bottom ? first_row_from(cell + 1) : down_.end;
      if (row < stop && (upper > 0) == (lower > 0)) {
        reach(row, upper > 0);
        row = stop;
      }
      for (; row < stop; ++row) {
        const float part = down_.position(row) - static_cast<float>(cell);
        reach(row, upper + rounded_product(part, lower - upper) > 0);
      }
      upper = lower;
    }
    reach(down_.end, false);
  }

 private:
  SACCADE_HOST_DEVICE MaskDecoder(const OutputFormat& format, const RawOutput& output,
                                  const RowValues& row, const Box& area, const Placement& placement)
      : across_(x_axis(placement), format.input_width, format.extra.map_width, area.left,
                fminf(area.right, static_cast<float>(placement.frame_width))),
        down_(y_axis(placement), format.input_height, format.extra.map_height, area.top,
              fminf(area.bottom, static_cast<float>(placement.frame_height))),
        row_(row),
        prototypes_(output.prototypes),
        channels_(format.extra.has_prototypes ? format.extra.columns : 0),
        frame_height_(placement.frame_height) {}

  SACCADE_HOST_DEVICE int first_row_from(int cell) const {
    const float row = ceilf((static_cast<float>(cell) - down_.offset) / down_.step);
    return static_cast<int>(fminf(row, static_cast<float>(down_.end)));
  }

  MaskAxis across_;
  MaskAxis down_;
  RowValues row_;
  const float* prototypes_;
  int channels_;
  std::uint32_t frame_height_;
};

}  // namespace saccade::tasks
