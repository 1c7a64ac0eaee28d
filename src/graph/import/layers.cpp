// Operators that combine many elements into one.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "graph/import/call.h"

namespace saccade::graph {
namespace {

TensorPtr zeros(std::int64_t count) {
  return std::make_shared<Tensor>(Tensor{{count}, std::vector<float>(count)});
}

TensorPtr optional_bias(const Call& call, std::size_t index, std::int64_t count) {
  const TensorPtr bias = call.has_input(index) ? call.real_constant(index) : zeros(count);
  call.require(std::ssize(bias->reals) == count, "its bias has the wrong size");
  return bias;
}

std::array<int, 2> read_pair(const Call& call, std::span<const std::int64_t> numbers, int least) {
  constexpr std::int64_t most = 4096;
  call.require(numbers.size() == 2, "only windows with two dimensions are supported");
  for (const std::int64_t number : numbers) {
    call.require(number >= least && number <= most, "its window is out of range");
  }
  return {static_cast<int>(numbers[0]), static_cast<int>(numbers[1])};
}

// Reads the window's attributes, and turns `shape` from the input's into the output's.
Window read_window(const Call& call, const Shape& size, Shape& shape) {
  const Shape pads = call.integers("pads", {0, 0, 0, 0});
  call.require(shape.size() == 4 && pads.size() == 4,
               "only images with two dimensions are supported");
  Window window{read_pair(call, size, 1), read_pair(call, call.integers("strides", {1, 1}), 1),
                read_pair(call, call.integers("dilations", {1, 1}), 1),
                read_pair(call, std::span(pads).first(2), 0),
                read_pair(call, std::span(pads).last(2), 0)};
  const std::string automatic = call.text("auto_pad", "NOTSET");
  for (std::size_t axis = 0; axis < 2; ++axis) {
    const int length = static_cast<int>(shape[axis + 2]);
    const int stride = window.stride[axis];
    const int extent = (window.size[axis] - 1) * window.dilation[axis] + 1;
    int& before = window.pad_before[axis];
    int& after = window.pad_after[axis];
    if (automatic.starts_with("SAME")) {
      const int total = std::max((length - 1) / stride * stride + extent - length, 0);
      before = automatic == "SAME_UPPER" ? total / 2 : total - total / 2;
      after = total - before;
    }
    const int room = length + before + after - extent;
    call.require(room >= 0, "its window is larger than its input");
    int count = room / stride + 1;
    if (call.integer("ceil_mode", 0) != 0 && room % stride != 0 &&
        count * stride < length + before) {
      after += stride - room % stride;
      ++count;
    }
    shape[axis + 2] = count;
  }
  return window;
}

Results conv(Call& call) {
  const TensorPtr weights = call.real_constant(1);
  const Shape& sizes = weights->shape;
  call.require(sizes.size() == 4, "only convolutions in two dimensions are supported");
  Shape shape = call.shape(0);
  const Window window = read_window(call, {sizes[2], sizes[3]}, shape);
  const std::int64_t groups = call.integer("group", 1);
  if (groups < 1 || groups > shape[1] || sizes[1] * groups != shape[1] || sizes[0] % groups != 0) {
    call.refuse(fmt::format("weights of {} in {} group(s) do not fit {} channels", to_string(sizes),
                            groups, shape[1]));
  }
  shape[1] = sizes[0];
  return {call.emit(
      Conv{weights, optional_bias(call, 2, sizes[0]), window, static_cast<int>(groups), {}},
      {call.input(0)}, shape)};
}

Results max_pool(Call& call) {
  Shape shape = call.shape(0);
  const Window window = read_window(call, call.integers("kernel_shape", {}), shape);
  call.require(window.dilation == std::array{1, 1}, "dilations are not supported");
  for (std::size_t axis = 0; axis < 2; ++axis) {
    call.require(std::max(window.pad_before[axis], window.pad_after[axis]) < window.size[axis],
                 "its padding is as large as its window");
  }
  return {call.emit(MaxPool{window}, {call.input(0)}, shape)};
}

ValueId multiply_matrices(Call& call, ValueId left, ValueId right) {
  const Shape first = call.shape_of(left);
  const Shape second = call.shape_of(right);
  call.require(first.size() >= 2 && second.size() >= 2, "vectors are not supported");
  call.require(first.back() == second[second.size() - 2],
               fmt::format("{} cannot be multiplied by {}", to_string(first), to_string(second)));
  call.require(first.back() > 0, "one of its inputs is empty");
  Shape shape =
      call.broadcast_shape({first.begin(), first.end() - 2}, {second.begin(), second.end() - 2});
  shape.insert(shape.end(), {first[first.size() - 2], second.back()});
  const TensorPtr known = call.known(right);
  if (!known || known->is_integer || second.size() != 2) {
    return call.emit(MatMul{}, {left, right}, shape);
  }
  const ValueId weights = call.reshape(call.transpose(right, {1, 0}), {second[1], second[0], 1, 1});
  return call.emit(Linear{call.known(weights), zeros(second[1]), {}}, {left}, shape);
}

Results mat_mul(Call& call) {
  return {multiply_matrices(call, call.input(0), call.input(1))};
}

Results gemm(Call& call) {
  const auto operand = [&](std::size_t index, std::string_view flag) {
    call.require(call.shape(index).size() == 2, "its operands must be matrices");
    return call.integer(flag, 0) != 0 ? call.transpose(call.input(index), {1, 0})
                                      : call.input(index);
  };
  const auto scaled = [&](ValueId value, std::string_view name) {
    const float factor = call.real(name, 1);
    return factor == 1 ? value : call.unary(Function::multiply, value, factor);
  };
  const ValueId left = operand(0, "transA");
  const ValueId product = scaled(multiply_matrices(call, left, operand(1, "transB")), "alpha");
  return {call.has_input(2) ? call.binary(Function::add, product, scaled(call.input(2), "beta"))
                            : product};
}

// Applies an operation over the last axis to all the axes from `axis` on, taken as one.
ValueId over_trailing_axes(Call& call, Operation operation, int axis) {
  const Shape shape = call.shape(0);
  Shape rows(shape.begin(), shape.begin() + axis);
  rows.push_back(element_count({shape.begin() + axis, shape.end()}));
  const ValueId flattened = call.reshape(call.input(0), rows);
  return call.reshape(call.emit(std::move(operation), {flattened}, rows), shape);
}

Results softmax(Call& call) {
  const std::size_t rank = call.shape(0).size();
  if (call.opset() < 13) {
    return {over_trailing_axes(call, Softmax{}, call.axis(call.integer("axis", 1), rank))};
  }
  std::vector<int> swap(rank);
  std::iota(swap.begin(), swap.end(), 0);
  const int axis = call.axis(call.integer("axis", -1), rank);
  std::swap(swap[axis], swap.back());
  const ValueId rows = call.transpose(call.input(0), swap);
  return {call.transpose(call.emit(Softmax{}, {rows}, call.shape_of(rows)), swap)};
}

Results layer_normalization(Call& call) {
  const Shape shape = call.shape(0);
  const int axis = call.axis(call.integer("axis", -1), shape.size());
  const std::int64_t count = element_count({shape.begin() + axis, shape.end()});
  const TensorPtr scale = call.real_constant(1);
  call.require(std::ssize(scale->reals) == count, "its scale has the wrong size");
  return {over_trailing_axes(
      call, LayerNorm{scale, optional_bias(call, 2, count), call.real("epsilon", 1e-5F)}, axis)};
}

constexpr auto operators = std::to_array<Operator>({
    {"Conv", conv},
    {"Gemm", gemm},
    {"LayerNormalization", layer_normalization},
    {"MatMul", mat_mul},
    {"MaxPool", max_pool},
    {"Softmax", softmax},
});

}  // namespace

std::span<const Operator> layer_operators() {
  return operators;
}

}  // namespace saccade::graph
