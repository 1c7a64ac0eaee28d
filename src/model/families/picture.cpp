#include "model/families/picture.h"

#include <algorithm>
#include <utility>

#include "graph/onnx/editing.h"

namespace saccade::model {
namespace {

using graph::Port;

bool is_picture(const Port& port) {
  return port.shape.size() == 4;
}

// A grey picture of real numbers does not show its mean and deviation, so it is not taken.
bool are_channels(const Port& port, int axis) {
  return port.shape[axis] == 3 || (port.shape[axis] == 1 && port.integer);
}

// Makes the picture's readers take the result of a new first node instead.
void put_in_front(graph::OnnxModel& model, const std::string& picture, graph::OnnxNode node,
                  const graph::TensorPtr& operand = nullptr) {
  node.name = picture + " after " + node.type;
  node.inputs = {picture};
  node.outputs = {node.name};
  if (operand) {
    node.inputs.push_back(node.name + " operand");
    model.constants[node.inputs.back()] = operand;
  }
  for (graph::OnnxNode& reader : model.nodes) {
    std::ranges::replace(reader.inputs, picture, node.name);
  }
  model.nodes.insert(model.nodes.begin(), std::move(node));
}

}  // namespace

graph::OnnxFile with_planar_picture(const graph::OnnxFile& file) {
  if (std::ranges::count_if(file.inputs(), is_picture) != 1) {
    return file;
  }
  graph::OnnxModel model = file.model();
  Port& port = *std::ranges::find_if(model.inputs, is_picture);
  graph::Shape& shape = port.shape;
  if (const auto type = model.types.find(port.name);
      type != model.types.end() && type->second == graph::int8_type) {
    model.types.erase(type);
    put_in_front(model, port.name, {.type = "Sub"}, graph::real_tensor({}, {128}));
  }
  if (!are_channels(port, 1) && are_channels(port, 3)) {
    put_in_front(model, port.name,
                 {.type = "Transpose", .attributes = {{"perm", {.integers = {0, 2, 3, 1}}}}});
    shape = {shape[0], shape[3], shape[1], shape[2]};
  }
  if (shape[1] == 1 && port.integer) {
    put_in_front(model, port.name,
                 {.type = "ReduceSum", .attributes = {{"axes", {.integers = {1}}}}});
    put_in_front(model, port.name, {.type = "Mul"},
                 graph::real_tensor({3, 1, 1}, {0.299F, 0.587F, 0.114F}));
    shape[1] = 3;
  }
  port.integer = false;
  return file.with_model(std::move(model));
}

bool takes_integers(const graph::OnnxFile& file) {
  return std::ranges::any_of(file.inputs(),
                             [](const Port& port) { return is_picture(port) && port.integer; });
}

Colours usual_colours(const graph::OnnxFile& file, const Colours& usual) {
  return takes_integers(file) ? Colours{.deviation = one_level, .blue_first = usual.blue_first}
                              : usual;
}

}  // namespace saccade::model
