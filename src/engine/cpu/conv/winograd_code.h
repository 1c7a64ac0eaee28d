#pragma once

#include "engine/cpu/conv/epilogue_code.h"

// The part of kernel_code.h that transforms patches and tiles.
namespace saccade::engine::cpu {
namespace {

constexpr float near_square = near_root * near_root;
constexpr float far_square = far_root * far_root;

// From six inputs along one axis to the points 0, near, -near, far, -far and infinity.
SACCADE_INLINE void to_points(Vector (&line)[patch_side]) {
  const Vector product = splat(near_square * far_square);
  const Vector minus_sum = splat(-near_square - far_square);
  const Vector near_even = multiply_add(splat(-far_square), line[2], line[4]);
  const Vector near_odd = multiply_add(splat(-far_square), line[1], line[3]);
  const Vector far_even = multiply_add(splat(-near_square), line[2], line[4]);
  const Vector far_odd = multiply_add(splat(-near_square), line[1], line[3]);
  line[0] = multiply_add(product, line[0], multiply_add(minus_sum, line[2], line[4]));
  line[5] = multiply_add(product, line[1], multiply_add(minus_sum, line[3], line[5]));
  line[1] = multiply_add(splat(near_root), near_odd, near_even);
  line[2] = multiply_add(splat(-near_root), near_odd, near_even);
  line[3] = multiply_add(splat(far_root), far_odd, far_even);
  line[4] = multiply_add(splat(-far_root), far_odd, far_even);
}

SACCADE_INLINE void from_points(const Vector (&line)[patch_side], Vector* outputs) {
  const Vector near_even = line[1] + line[2];
  const Vector near_odd = line[1] - line[2];
  const Vector far_even = line[3] + line[4];
  const Vector far_odd = line[3] - line[4];
  outputs[0] = line[0] + near_even + far_even;
  outputs[1] = multiply_add(splat(near_root), near_odd, far_odd * far_root);
  outputs[2] = multiply_add(splat(near_square), near_even, far_even * far_square);
  outputs[3] = multiply_add(splat(near_square * near_root), near_odd,
                            multiply_add(splat(far_square * far_root), far_odd, line[5]));
}

template <int First, int RowEnd, int ColumnEnd>
SACCADE_KERNEL void transform_range(const float* const* pixels, std::int64_t lead,
                                    const Points& points) {
  const std::int64_t pitch = points.pitch;
  for (int channel = 0; channel < points.channels; channel += lanes) {
    const int count = least(lanes, points.channels - channel);
    Vector rows[patch_side][patch_side];
    for (int row = First; row < RowEnd; ++row) {
      Vector line[patch_side]{};
      SACCADE_UNROLL
      for (int column = First; column < ColumnEnd; ++column) {
        const float* pixel = pixels[row * patch_side + column] + channel;
        line[column] = load_first(pixel, count);
        if (column >= ColumnEnd - tile_side) {
          prefetch<2>(pixel, lead);
        }
      }
      to_points(line);
      SACCADE_UNROLL
      for (int column = First; column < ColumnEnd; ++column) {
        rows[row][column] = line[column];
      }
    }
    for (int column = First; column < ColumnEnd; ++column) {
      Vector line[patch_side]{};
      SACCADE_UNROLL
      for (int row = First; row < RowEnd; ++row) {
        line[row] = rows[row][column];
      }
      to_points(line);
      float* point = points.data + column * patch_side * pitch + channel;
      SACCADE_UNROLL
      for (int row = First; row < RowEnd; ++row) {
        store(point + row * pitch, line[row]);
      }
    }
  }
}

SACCADE_KERNEL void transform_patch(const float* const* pixels, std::int64_t lead,
                                    const Points& points) {
  constexpr int all = patch_side;
  const PointRange& range = points.range;
  if (range.first == 0) {
    transform_range<0, all, all>(pixels, lead, points);
  } else if (range.row_end == all && range.column_end == all) {
    transform_range<1, all, all>(pixels, lead, points);
  } else if (range.row_end == all) {
    transform_range<1, all, all - 1>(pixels, lead, points);
  } else if (range.column_end == all) {
    transform_range<1, all - 1, all>(pixels, lead, points);
  } else {
    transform_range<1, all - 1, all - 1>(pixels, lead, points);
  }
}

SACCADE_KERNEL void finish_tile(const Points& points, const TileExtent& extent,
                                const Target& tile_target) {
  const Target target = tile_target;
  const int first = points.range.first;
  const std::int64_t pitch = points.pitch;
  for (int filter = 0; filter < points.channels; filter += lanes) {
    Vector columns[patch_side][tile_side];
    const float* point = points.data + filter;
    for (int column = 0; column < patch_side; ++column) {
      Vector line[patch_side];
      SACCADE_UNROLL
      for (int row = 0; row < patch_side; ++row, point += pitch) {
        line[row] = row >= first && column >= first ? load(point) : splat(0);
      }
      from_points(line, columns[column]);
    }
    const Vector bias = load(target.bias + filter);
    for (int top = 0; top < extent.rows; top += 2) {
      Vector sums[2 * tile_side];
      SACCADE_UNROLL
      for (int row = 0; row < 2; ++row) {
        Vector line[patch_side];
        SACCADE_UNROLL
        for (int column = 0; column < patch_side; ++column) {
          line[column] = columns[column][top + row];
        }
        from_points(line, sums + row * tile_side);
      }
      SACCADE_UNROLL
      for (int index = 0; index < 2 * tile_side; ++index) {
        sums[index] += bias;
        const std::int64_t pixel =
            (top + index / tile_side) * extent.image_columns + index % tile_side;
        prefetch<2>(target.output, (pixel + 2 * tile_side) * target.output_pitch + filter);
      }
      finish<tile_side>(sums, target,
                        {top * extent.image_columns, extent.image_columns, extent.rows - top,
                         extent.columns, filter, least(lanes, points.channels - filter)});
    }
  }
}

}  // namespace
}  // namespace saccade::engine::cpu
