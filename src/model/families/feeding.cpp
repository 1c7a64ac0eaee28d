#include "model/families/feeding.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "base/storage/about_file.h"
#include "graph/features.h"
#include "graph/onnx/onnx_model.h"
#include "graph/resize.h"
#include "model/labels.h"

namespace saccade::model {
namespace {

bool is_companion(const graph::Port& port) {
  return (port.name == graph::sizes_input && port.shape.size() == 2) ||
         (port.name == "pixel_mask" && port.shape.size() == 3);
}

// Height, then width.
graph::Shape trained_size(const graph::OnnxFile& file) {
  const auto found = file.metadata().find("imgsz");
  if (found == file.metadata().end()) {
    return {};
  }
  graph::Shape sides;
  for (const std::string& side : parse_names(found->second).value_or(Labels{})) {
    sides.push_back(std::strtoll(side.c_str(), nullptr, 10));
  }
  return sides.size() == 2 ? sides : graph::Shape{};
}

graph::TensorPtr companion_values(const graph::Port& port, InputSize size, std::int64_t batch) {
  graph::Tensor tensor{{1, 2}, {}, {size.width, size.height}, true};
  if (port.name != graph::sizes_input) {
    const auto side = [&](int axis, int open) {
      return port.shape[axis] > 0 ? std::min<std::int64_t>(port.shape[axis], max_input_side) : open;
    };
    tensor.shape = {1, side(1, size.height), side(2, size.width)};
    tensor.integers.assign(graph::element_count(tensor.shape), 1);
  }
  // A picture's fixed batch is theirs too, unless they have a fixed one of 1.
  if (port.shape[0] != 1) {
    tensor.shape[0] = batch;
    if (!graph::has_sane_sizes(tensor.shape)) {
      throw UsageError(fmt::format("its input '{}' is too large", port.name));
    }
    const std::vector<std::int64_t> one = tensor.integers;
    for (std::int64_t sample = 1; sample < batch; ++sample) {
      tensor.integers.insert(tensor.integers.end(), one.begin(), one.end());
    }
  }
  if (!port.integer) {
    tensor = {tensor.shape, {tensor.integers.begin(), tensor.integers.end()}};
  }
  return std::make_shared<const graph::Tensor>(std::move(tensor));
}

graph::OnnxFile with_picture_alone(const graph::OnnxFile& file, InputSize size) {
  const std::int64_t batch = std::max<std::int64_t>(image_port(file).shape[0], 1);
  std::map<std::string, graph::TensorPtr> values;
  for (const graph::Port& port : file.inputs()) {
    if (is_companion(port)) {
      values[port.name] = companion_values(port, size, batch);
    }
  }
  return file.with_constants(values);
}

}  // namespace

const graph::Port& image_port(const graph::OnnxFile& file) {
  const std::vector<graph::Port>& inputs = file.inputs();
  if (std::ranges::count_if(inputs, is_companion) + 1 != std::ssize(inputs)) {
    throw UsageError(fmt::format(
        "a detector takes one picture, and perhaps '{}' or 'pixel_mask', but this network takes {}",
        graph::sizes_input, inputs.empty() ? "nothing" : describe_ports(inputs)));
  }
  const graph::Port& port = *std::ranges::find_if_not(inputs, is_companion);
  if (port.shape.size() != 4 || (port.shape[1] != 3 && port.shape[1] != -1)) {
    throw UsageError(
        fmt::format("its input '{}' is {}, but a detector takes batch x 3 x height x width, or "
                    "batch x height x width x 3",
                    port.name, graph::to_string(port.shape)));
  }
  return port;
}

InputSize exported_size(const graph::OnnxFile& file, std::optional<InputSize> wanted,
                        InputSize usual) {
  const graph::Port& port = image_port(file);
  graph::Shape sides = wanted ? graph::Shape{wanted->height, wanted->width} : trained_size(file);
  if (sides.empty()) {
    sides = {usual.height, usual.width};
  }
  for (const int side : {0, 1}) {
    sides[side] = port.shape[2 + side] >= 0 ? port.shape[2 + side] : sides[side];
    if (sides[side] < 1 || sides[side] > max_input_side) {
      throw UsageError(fmt::format("its input has a side of {} pixels; the range is 1 to {}",
                                   sides[side], max_input_side));
    }
  }
  return {static_cast<int>(sides[1]), static_cast<int>(sides[0])};
}

graph::Graph compile_detector(const graph::OnnxFile& file, InputSize exported,
                              std::optional<InputSize> wanted) {
  const graph::OnnxFile fed =
      about_file(file.path(), [&] { return with_picture_alone(file, exported); });
  fed.check();
  graph::Graph graph;
  try {
    graph = fed.import_one_sample({1, 3, exported.height, exported.width});
  } catch (const UsageError& error) {
    const graph::Shape& declared = fed.inputs().front().shape;
    if (declared[2] > 0 && declared[3] > 0) {
      throw;
    }
    throw UsageError(fmt::format(
        "{}. That is at {}x{} pixels: if the model needs another size, set model.size; its sides "
        "are usually multiples of 32, or of 64 for a P6 model",
        error.what(), exported.width, exported.height));
  }
  if (wanted && *wanted != exported) {
    try {
      graph::resize_picture(graph, wanted->height, wanted->width);
    } catch (const UsageError& error) {
      throw UsageError(fmt::format(
          "{}: model.size cannot change it from {}x{} to {}x{}: {}. Choose another size, leave it "
          "out, or export the model at that size",
          file.path().string(), exported.width, exported.height, wanted->width, wanted->height,
          error.what()));
    }
  }
  return graph;
}

}  // namespace saccade::model
