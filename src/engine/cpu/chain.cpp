#include "engine/cpu/chain.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <opencv2/core/hal/hal.hpp>
#include <utility>

#include "engine/cpu/kernels.h"

// A chain runs a tile at a time: a few rows of the last two axes, gathered into a buffer that stays
// in the nearest cache, so that each link is one dense loop however the views are strided.
namespace saccade::engine::cpu {
namespace {

constexpr int tile_elements = 1024;
using TileBuffer = std::array<float, tile_elements>;

struct Tile {
  std::int64_t plane = 0;  // Counts the axes before the last two.
  std::int64_t row = 0;
  std::int64_t column = 0;
  int rows = 0;
  int columns = 0;
};

// A tile's elements in memory.
struct Patch {
  float* data;
  std::int64_t row_stride;
  std::int64_t column_stride;
};

Patch patch_of(const graph::View& view, const Tile& tile, const Bindings& bindings) {
  const auto rank = std::ssize(view.shape);
  Patch patch{bindings.at(view), view.strides[rank - 2], view.strides[rank - 1]};
  patch.data += tile.row * patch.row_stride + tile.column * patch.column_stride;
  std::int64_t rest = tile.plane;
  for (auto axis = rank - 3; axis >= 0; --axis) {
    patch.data += rest % view.shape[axis] * view.strides[axis];
    rest /= view.shape[axis];
  }
  return patch;
}

Patch dense_patch(TileBuffer& buffer, const Tile& tile) {
  return {buffer.data(), tile.columns, 1};
}

bool is_dense(const Patch& patch, const Tile& tile) {
  return patch.column_stride == 1 && (tile.rows == 1 || patch.row_stride == tile.columns);
}

void copy(const Patch& from, const Patch& to, const Tile& tile) {
  constexpr int shortest_memcpy = 8;
  const bool contiguous =
      from.column_stride == 1 && to.column_stride == 1 && tile.columns >= shortest_memcpy;
  for (int row = 0; row < tile.rows; ++row) {
    const float* source = from.data + row * from.row_stride;
    float* target = to.data + row * to.row_stride;
    if (contiguous) {
      std::memcpy(target, source, tile.columns * sizeof(float));
      continue;
    }
    for (int column = 0; column < tile.columns; ++column) {
      target[column * to.column_stride] = source[column * from.column_stride];
    }
  }
}

// The tile's elements one after another: where they are, or else in the buffer.
const float* load(const Patch& patch, const Tile& tile, TileBuffer& buffer) {
  if (is_dense(patch, tile)) {
    return patch.data;
  }
  copy(patch, dense_patch(buffer, tile), tile);
  return buffer.data();
}

// `result` may be `x` or `y`.
struct Operands {
  const float* x;
  const float* y;  // Null for the scalar.
  float scalar;
  float* result;
  int count;
};

template <typename Operation>
void transform(const Operands& operands, Operation operation) {
  const float* x = operands.x;
  const float* y = operands.y;
  const float scalar = operands.scalar;
  float* result = operands.result;
  const int count = operands.count;
  if (y == nullptr) {
#pragma omp simd
    for (int index = 0; index < count; ++index) {
      result[index] = operation(x[index], scalar);
    }
    return;
  }
#pragma omp simd
  for (int index = 0; index < count; ++index) {
    result[index] = operation(x[index], y[index]);
  }
}

template <Function Known>
void transform(const Operands& operands) {
  transform(operands, [](float x, float y) { return apply(Known, x, y); });
}

// Calls the operation with each value and the exponential of its negative.
template <typename Operation>
void transform_logistic(Operands operands, Operation operation) {
  TileBuffer negated;
  TileBuffer powers;
  transform({operands.x, nullptr, 0, negated.data(), operands.count},
            [](float x, float) { return -x; });
  exponentials(negated.data(), powers.data(), operands.count);
  operands.y = powers.data();
  transform(operands, operation);
}

bool has_kernel(Function function) {
  return (function == Function::sigmoid || function == Function::silu) &&
         fastest_kernels() != nullptr;
}

// The functions that networks spend time in get loops that the compiler can vectorise.
void apply_link(Function function, const Operands& operands) {
  if (has_kernel(function)) {
    return fastest_kernels()->activate(function, operands.x, operands.result, operands.count);
  }
  switch (function) {
    case Function::add:
      return transform<Function::add>(operands);
    case Function::subtract:
      return transform<Function::subtract>(operands);
    case Function::multiply:
      return transform<Function::multiply>(operands);
    case Function::divide:
      return transform<Function::divide>(operands);
    case Function::power:
      return transform<Function::power>(operands);
    case Function::relu:
      return transform(operands, [](float x, float) { return x < 0 ? 0 : x; });
    case Function::minimum:
      return transform(operands, [](float x, float y) { return y < x ? y : x; });
    case Function::maximum:
      return transform(operands, [](float x, float y) { return y > x ? y : x; });
    case Function::sigmoid:
      return transform_logistic(operands, [](float, float power) { return 1 / (1 + power); });
    case Function::silu:
      return transform_logistic(operands, [](float x, float power) { return x / (1 + power); });
    default:
      return transform(operands, [function](float x, float y) { return apply(function, x, y); });
  }
}

// With no buffer between. The CPU does not foresee rows that lie apart, so they are prefetched.
void activate_rows(Function function, const Patch& from, const Patch& to, const Tile& tile) {
  constexpr int rows_ahead = 8;
  for (int row = 0; row < tile.rows; ++row) {
    for (int column = 0; tile.rows > 1 && column < tile.columns + line_floats;
         column += line_floats) {
      prefetch(from.data, (row + rows_ahead) * from.row_stride + column);
      prefetch(to.data, (row + rows_ahead) * to.row_stride + column);
    }
    fastest_kernels()->activate(function, from.data + row * from.row_stride,
                                to.data + row * to.row_stride, tile.columns);
  }
}

void run_tile(const graph::ChainStep& step, const Tile& tile, const Bindings& bindings) {
  const Patch output = patch_of(step.output, tile, bindings);
  float zero = 0;
  const Patch first =
      step.inputs.empty() ? Patch{&zero, 0, 0} : patch_of(step.inputs.front(), tile, bindings);
  if (step.links.empty()) {
    copy(first, output, tile);
    return;
  }
  if (step.links.size() == 1 && has_kernel(step.links[0].function) && first.column_stride == 1 &&
      output.column_stride == 1 && tile.columns >= line_floats) {
    activate_rows(step.links[0].function, first, output, tile);
    return;
  }
  TileBuffer values;
  TileBuffer operand;
  const bool write_directly = is_dense(output, tile);
  const float* x = load(first, tile, values);
  for (const Link& link : step.links) {
    const float* y = link.input < 0
                         ? nullptr
                         : load(patch_of(step.inputs[link.input], tile, bindings), tile, operand);
    float* result = write_directly && &link == &step.links.back() ? output.data : values.data();
    apply_link(link.function, {x, y, link.scalar, result, tile.rows * tile.columns});
    x = result;
  }
  if (!write_directly) {
    copy(dense_patch(values, tile), output, tile);
  }
}

void run_chain(const graph::ChainStep& step, const Bindings& bindings) {
  const graph::Shape& shape = step.output.shape;
  const std::int64_t elements = graph::element_count(shape);
  if (elements == 0) {
    return;
  }
  const std::int64_t rows = shape[shape.size() - 2];
  const std::int64_t columns = shape.back();
  const std::int64_t tile_columns = std::min<std::int64_t>(columns, tile_elements);
  const std::int64_t tile_rows = tile_elements / tile_columns;
  const std::int64_t across = (columns + tile_columns - 1) / tile_columns;
  const std::int64_t down = (rows + tile_rows - 1) / tile_rows;
  const std::int64_t tiles = elements / (rows * columns) * down * across;
#pragma omp parallel for schedule(static) if (elements >= parallel_elements)
  for (std::int64_t index = 0; index < tiles; ++index) {
    Tile tile{index / across / down, index / across % down * tile_rows,
              index % across * tile_columns};
    tile.rows = static_cast<int>(std::min(tile_rows, rows - tile.row));
    tile.columns = static_cast<int>(std::min(tile_columns, columns - tile.column));
    run_tile(step, tile, bindings);
  }
}

void give_two_axes(graph::View& view) {
  if (view.shape.size() == 1) {
    view.shape.insert(view.shape.begin(), 1);
    view.strides.insert(view.strides.begin(), 0);
  }
}

}  // namespace

void exponentials(const float* values, float* results, int count) {
  if (const Kernels* kernels = fastest_kernels()) {
    kernels->exponentiate(values, results, count);
    return;
  }
  cv::hal::exp32f(values, results, count);
  // OpenCV turns a NaN into a number, which could pass for a confident score.
  transform({values, results, 0, results, count},
            [](float value, float power) { return std::isnan(value) ? value : power; });
}

Task compile_chain(const graph::ChainStep& step) {
  graph::ChainStep tiled = step;
  give_two_axes(tiled.output);
  std::ranges::for_each(tiled.inputs, give_two_axes);
  return {[tiled = std::move(tiled)](const Bindings& bindings) { run_chain(tiled, bindings); }};
}

Task compile_splice(const graph::SpliceStep& step) {
  std::vector<Task> parts(step.parts.size());
  std::ranges::transform(step.parts, parts.begin(), compile_chain);
  return {[parts = std::move(parts)](const Bindings& bindings) {
    for (const Task& part : parts) {
      part.run(bindings);
    }
  }};
}

}  // namespace saccade::engine::cpu
