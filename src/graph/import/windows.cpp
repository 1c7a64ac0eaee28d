// Operators that slide a window over a picture.

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "graph/import/builders.h"

namespace saccade::graph {
namespace {

TensorPtr optional_bias(const Call& call, std::int64_t count) {
  const TensorPtr bias = call.has_input(2) ? call.real_constant(2) : filled(count, 0);
  call.require(std::ssize(bias->reals) == count, "its bias has the wrong size");
  return bias;
}

int checked(const Call& call, std::int64_t number, int least) {
  constexpr std::int64_t most = 4096;
  call.require(number >= least && number <= most, "its window is out of range");
  return static_cast<int>(number);
}

// A window along one axis.
struct Slide {
  int size = 1;
  int stride = 1;
  int dilation = 1;
  int before = 0;
  int after = 0;
  int overhang = 0;  // Of the last window past the padding, which ceil_mode allows.
  int count = 0;
};

// `axis` counts the window's own.
Slide read_slide(const Call& call, const Shape& sizes, std::size_t axis) {
  const Shape shape = call.shape(0);
  const std::size_t axes = sizes.size();
  const Shape strides = call.integers("strides", Shape(axes, 1));
  const Shape dilations = call.integers("dilations", Shape(axes, 1));
  const Shape pads = call.integers("pads", Shape(2 * axes, 0));
  call.require(shape.size() == axes + 2 && strides.size() == axes && dilations.size() == axes &&
                   pads.size() == 2 * axes,
               "its window and its input differ in their axes");
  Slide slide{checked(call, sizes[axis], 1), checked(call, strides[axis], 1),
              checked(call, dilations[axis], 1), checked(call, pads[axis], 0),
              checked(call, pads[axis + axes], 0)};
  const int length = static_cast<int>(shape[axis + 2]);
  const int extent = (slide.size - 1) * slide.dilation + 1;
  if (const std::string automatic = call.text("auto_pad", ""); automatic.starts_with("SAME")) {
    const int total = std::max((length - 1) / slide.stride * slide.stride + extent - length, 0);
    slide.before = automatic == "SAME_UPPER" ? total / 2 : total - total / 2;
    slide.after = total - slide.before;
  }
  const int room = length + slide.before + slide.after - extent;
  call.require(room >= 0, "its window is larger than its input");
  slide.count = room / slide.stride + 1;
  if (call.integer("ceil_mode", 0) != 0 && room % slide.stride != 0 &&
      slide.count * slide.stride < length + slide.before) {
    slide.overhang = slide.stride - room % slide.stride;
    ++slide.count;
  }
  return slide;
}

Window window_of(const Slide& y, const Slide& x) {
  return {{y.size, x.size},
          {y.stride, x.stride},
          {y.dilation, x.dilation},
          {y.before, x.before},
          {y.after + y.overhang, x.after + x.overhang}};
}

// Reads the window's attributes, and turns `shape` from the input's into the output's.
Window read_window(const Call& call, const Shape& sizes, Shape& shape) {
  call.require(shape.size() == 4 && sizes.size() == 2,
               "only images with two dimensions are supported");
  const Slide y = read_slide(call, sizes, 0);
  const Slide x = read_slide(call, sizes, 1);
  shape[2] = y.count;
  shape[3] = x.count;
  return window_of(y, x);
}

ValueId convolve(Call& call, ValueId data, const TensorPtr& weights, const Window& window,
                 Shape shape) {
  const Shape& sizes = weights->shape;
  const std::int64_t groups = call.integer("group", 1);
  if (groups < 1 || groups > shape[1] || sizes[1] * groups != shape[1] || sizes[0] % groups != 0) {
    call.refuse(fmt::format("weights of {} in {} group(s) do not fit {} channels", to_string(sizes),
                            groups, shape[1]));
  }
  shape[1] = sizes[0];
  return call.emit(
      Conv{weights, optional_bias(call, sizes[0]), window, static_cast<int>(groups), {}}, {data},
      shape);
}

// As a picture of one row.
ValueId convolve_line(Call& call, const Shape& sizes) {
  const Slide x = read_slide(call, {sizes[2]}, 0);
  const Shape line = call.shape(0);
  const ValueId row = call.reshape(call.input(0), {line[0], line[1], 1, line[2]});
  const ValueId weights =
      call.reshape(call.retype(call.input(1), false), {sizes[0], sizes[1], 1, sizes[2]});
  const ValueId result =
      convolve(call, row, call.known(weights), window_of({}, x), {line[0], line[1], 1, x.count});
  return call.reshape(result, {line[0], sizes[0], x.count});
}

Results conv(Call& call) {
  const TensorPtr weights = call.real_constant(1);
  const Shape& sizes = weights->shape;
  if (sizes.size() == 3) {
    return {convolve_line(call, sizes)};
  }
  call.require(sizes.size() == 4, "only convolutions in one or two dimensions are supported");
  Shape shape = call.shape(0);
  const Window window = read_window(call, {sizes[2], sizes[3]}, shape);
  return {convolve(call, call.input(0), weights, window, shape)};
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

// Puts `stride - 1` zeros after each element along the axis.
ValueId spread_out(Call& call, ValueId value, int axis, std::int64_t stride) {
  Shape shape = call.shape_of(value);
  Shape split = shape;
  split.insert(split.begin() + axis + 1, 1);
  value = call.reshape(value, split);
  split[axis + 1] = stride - 1;
  shape[axis] *= stride;
  const ValueId zeros = expand(call, call.emit(Tensor{{}, {0}}), split);
  return call.reshape(join(call, {value, zeros}, axis + 1), shape);
}

// An ordinary convolution of the input spread out, with the weights turned around.
Results conv_transpose(Call& call) {
  const Shape sizes = call.real_constant(1)->shape;
  Shape shape = call.shape(0);
  const Shape strides = call.integers("strides", {1, 1});
  const Shape dilations = call.integers("dilations", {1, 1});
  const Shape pads = call.integers("pads", {0, 0, 0, 0});
  const Shape extra = call.integers("output_padding", {0, 0});
  call.require(shape.size() == 4 && sizes.size() == 4 && strides.size() == 2 &&
                   dilations.size() == 2 && pads.size() == 4 && extra.size() == 2,
               "only convolutions in two dimensions are supported");
  call.require(call.integer("group", 1) == 1 && call.attribute("output_shape") == nullptr &&
                   !call.text("auto_pad", "").starts_with("SAME"),
               "groups, output_shape and auto_pad are not supported");
  call.require(element_count(sizes) > 0 && sizes[0] == shape[1],
               fmt::format("weights of {} do not fit {} channels", to_string(sizes), shape[1]));
  ValueId data = call.input(0);
  ValueId weights = call.transpose(call.retype(call.input(1), false), {1, 0, 2, 3});
  Window window;
  shape[1] = sizes[1];
  Shape lengths;
  for (int axis = 0; axis < 2; ++axis) {
    const int size = window.size[axis] = checked(call, sizes[axis + 2], 1);
    const int stride = checked(call, strides[axis], 1);
    window.dilation[axis] = checked(call, dilations[axis], 1);
    const int reach = checked(call, (size - 1) * window.dilation[axis], 0);
    const int after = reach + checked(call, extra[axis], 0) - (stride - 1);
    window.pad_before[axis] = reach;
    window.pad_after[axis] = std::max(after, 0);
    shape[axis + 2] *= stride;
    lengths.push_back(shape[axis + 2] + after - checked(call, pads[axis], 0) -
                      checked(call, pads[axis + 2], 0));
    call.require(lengths.back() > 0, "its pads remove more than there is");
    shape[axis + 2] += window.pad_after[axis];
    data = spread_out(call, data, axis + 2, stride);
    weights = narrow(call, weights, axis + 2, size - 1, size, -1);
  }
  const ValueId whole = call.emit(
      Conv{call.known(weights), optional_bias(call, sizes[1]), window, 1, {}}, {data}, shape);
  return {narrow(call, narrow(call, whole, 2, pads[0], lengths[0]), 3, pads[1], lengths[1])};
}

Taps averaging_taps(const Call& call, const Slide& slide, int axis) {
  const std::int64_t length = call.shape(0)[axis];
  const bool counts_padding = call.integer("count_include_pad", 0) != 0;
  // ONNX's own tests count the overhang in this case alone, and runtimes do not.
  call.require(!counts_padding || slide.dilation == 1 || slide.overhang == 0,
               "dilations are not supported with both ceil_mode and count_include_pad");
  Taps taps(call, axis, length, slide.count, slide.size);
  for (std::int64_t index = 0; index < slide.count; ++index) {
    const auto place = [&](int tap) {
      return index * slide.stride - slide.before + tap * slide.dilation;
    };
    const auto inside = [&](int tap) { return place(tap) >= 0 && place(tap) < length; };
    int divisor = 0;
    for (int tap = 0; tap < slide.size; ++tap) {
      divisor += (counts_padding ? place(tap) < length + slide.after : inside(tap)) ? 1 : 0;
    }
    call.require(divisor > 0, "one of its windows holds only padding");
    for (int tap = 0; tap < slide.size; ++tap) {
      taps.add(inside(tap) ? place(tap) : 0, inside(tap) ? 1.0 / divisor : 0);
    }
  }
  return taps;
}

Results average_pool(Call& call) {
  const Shape sizes = call.integers("kernel_shape", {});
  call.require(!sizes.empty(), "it has no kernel_shape");
  std::vector<Taps> axes;
  axes.reserve(sizes.size());
  for (int axis = 0; axis < std::ssize(sizes); ++axis) {
    axes.push_back(averaging_taps(call, read_slide(call, sizes, axis), axis + 2));
  }
  return {blend(call, call.input(0), axes)};
}

constexpr auto operators = std::to_array<Operator>({
    {"AveragePool", average_pool},
    {"Conv", conv},
    {"ConvTranspose", conv_transpose},
    {"MaxPool", max_pool},
});

}  // namespace

std::span<const Operator> window_operators() {
  return operators;
}

}  // namespace saccade::graph
