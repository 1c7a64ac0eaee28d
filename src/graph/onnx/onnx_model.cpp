#include "graph/onnx/onnx_model.h"

#include <fmt/format.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <set>

#include "base/error.h"
#include "compute/half.h"
#include "graph/onnx/weight_files.h"

namespace saccade::graph {
namespace {

using Proto = onnx::TensorProto;

// Numbers are either packed in raw_data, or listed in a field that depends on their type.
template <typename Stored, typename Result, typename Field>
std::vector<Result> read_numbers(const Proto& proto, const Field& field) {
  if (!proto.has_raw_data()) {
    return {field.begin(), field.end()};
  }
  std::vector<Result> numbers(proto.raw_data().size() / sizeof(Stored));
  const char* next = proto.raw_data().data();
  for (Result& number : numbers) {
    Stored stored{};
    std::memcpy(&stored, next, sizeof stored);
    number = static_cast<Result>(stored);
    next += sizeof stored;
  }
  return numbers;
}

void read_elements(const Proto& proto, Tensor& tensor) {
  switch (proto.data_type()) {
    case Proto::FLOAT:
      tensor.reals = read_numbers<float, float>(proto, proto.float_data());
      break;
    case Proto::DOUBLE:
      tensor.reals = read_numbers<double, float>(proto, proto.double_data());
      break;
    case Proto::FLOAT16:
      for (const auto bits :
           read_numbers<std::uint16_t, std::uint16_t>(proto, proto.int32_data())) {
        tensor.reals.push_back(from_half(bits));
      }
      break;
    case Proto::INT64:
      tensor.integers = read_numbers<std::int64_t, std::int64_t>(proto, proto.int64_data());
      break;
    case Proto::INT32:
      tensor.integers = read_numbers<std::int32_t, std::int64_t>(proto, proto.int32_data());
      break;
    case Proto::UINT64:
      tensor.integers = read_numbers<std::uint64_t, std::int64_t>(proto, proto.uint64_data());
      break;
    case Proto::UINT32:
      tensor.integers = read_numbers<std::uint32_t, std::int64_t>(proto, proto.uint64_data());
      break;
    case Proto::INT16:
      tensor.integers = read_numbers<std::int16_t, std::int64_t>(proto, proto.int32_data());
      break;
    case Proto::UINT16:
      tensor.integers = read_numbers<std::uint16_t, std::int64_t>(proto, proto.int32_data());
      break;
    case Proto::BOOL:
    case Proto::UINT8:
      tensor.integers = read_numbers<std::uint8_t, std::int64_t>(proto, proto.int32_data());
      break;
    case Proto::INT8:
      tensor.integers = read_numbers<std::uint8_t, std::int64_t>(proto, proto.int32_data());
      for (std::int64_t& number : tensor.integers) {
        number -= number > 127 ? 256 : 0;
      }
      break;
    default:
      throw UsageError(fmt::format("the tensor '{}' has ONNX data type {}, which is not supported",
                                   proto.name(), proto.data_type()));
  }
}

TensorPtr read_tensor(const Proto& proto) {
  if (proto.data_location() == Proto::EXTERNAL) {
    throw UsageError(
        fmt::format("the tensor '{}' is in another file, which was not read", proto.name()));
  }
  auto tensor = std::make_shared<Tensor>();
  tensor->shape.assign(proto.dims().begin(), proto.dims().end());
  tensor->is_integer = !is_real_type(proto.data_type());
  read_elements(proto, *tensor);
  const auto count = static_cast<std::int64_t>(tensor->reals.size() + tensor->integers.size());
  if (!has_sane_sizes(tensor->shape) || count != element_count(tensor->shape)) {
    throw UsageError(fmt::format("it is damaged: the tensor '{}' is {} but holds {} numbers",
                                 proto.name(), to_string(tensor->shape), count));
  }
  return tensor;
}

int stored_bytes(int data_type) {
  switch (data_type) {
    case Proto::DOUBLE:
    case Proto::INT64:
    case Proto::UINT64:
      return 8;
    case Proto::FLOAT:
    case Proto::INT32:
    case Proto::UINT32:
      return 4;
    case Proto::FLOAT16:
    case Proto::INT16:
    case Proto::UINT16:
      return 2;
    default:
      return 1;
  }
}

ExternalData locate_data(const Proto& proto) {
  const Shape shape(proto.dims().begin(), proto.dims().end());
  bool sound = has_sane_sizes(shape);
  ExternalData data{.length = static_cast<std::uint64_t>(sound ? element_count(shape) : 0) *
                              stored_bytes(proto.data_type())};
  for (const auto& entry : proto.external_data()) {
    const std::string_view value = entry.value();
    if (entry.key() == "location") {
      data.location = value;
    } else if (entry.key() == "offset" || entry.key() == "length") {
      std::uint64_t& number = entry.key() == "offset" ? data.offset : data.length;
      const auto [end, error] = std::from_chars(value.begin(), value.end(), number);
      sound = sound && error == std::errc{} && end == value.end();
    }
  }
  if (!sound) {
    throw UsageError(
        fmt::format("it is damaged: it does not say where the tensor '{}' lies", proto.name()));
  }
  return data;
}

void bring_inside(Proto& proto, WeightFiles& weights) {
  if (proto.data_location() == Proto::EXTERNAL) {
    proto.set_raw_data(weights.read(locate_data(proto)));
    proto.clear_data_location();
  }
}

void bring_inside(onnx::GraphProto& outermost, WeightFiles& weights) {
  for (std::vector graphs{&outermost}; !graphs.empty();) {
    onnx::GraphProto& graph = *graphs.back();
    graphs.pop_back();
    for (Proto& tensor : *graph.mutable_initializer()) {
      bring_inside(tensor, weights);
    }
    for (onnx::NodeProto& node : *graph.mutable_node()) {
      for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
        if (attribute.has_t()) {
          bring_inside(*attribute.mutable_t(), weights);
        } else if (attribute.has_g()) {
          graphs.push_back(attribute.mutable_g());
        }
      }
    }
  }
}

void note_fault(OnnxModel& model, const std::string& cause) {
  model.fault = model.fault.empty() ? cause : model.fault;
}

TensorPtr read_or_note(const Proto& proto, OnnxModel& model) {
  try {
    return read_tensor(proto);
  } catch (const UsageError& error) {
    note_fault(model, error.what());
    return nullptr;
  }
}

// An old YOLOv5 export keeps its anchors among its weights, though no node reads them.
void note_anchors(const Proto& proto, OnnxModel& model) {
  OnnxModel ignored;
  if (const TensorPtr anchors = read_or_note(proto, ignored)) {
    model.metadata.emplace("anchors", fmt::format("{}", fmt::join(anchors->reals, ", ")));
  }
}

// The names that a node reads: its inputs, then those that its branches take from around it.
// Protobuf limits how deep those nest.
std::vector<std::string> names_read(const onnx::NodeProto& node) {
  std::vector<std::string> names(node.input().begin(), node.input().end());
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    const onnx::GraphProto& branch = attribute.g();
    std::set<std::string> outer;
    for (const onnx::NodeProto& inner : branch.node()) {
      std::ranges::move(names_read(inner), std::inserter(outer, outer.end()));
    }
    for (const auto& output : branch.output()) {
      outer.insert(output.name());
    }
    for (const onnx::NodeProto& inner : branch.node()) {
      std::ranges::for_each(inner.output(), [&](const auto& name) { outer.erase(name); });
    }
    std::ranges::for_each(branch.input(), [&](const auto& port) { outer.erase(port.name()); });
    std::ranges::for_each(branch.initializer(), [&](const Proto& own) { outer.erase(own.name()); });
    names.insert(names.end(), outer.begin(), outer.end());
  }
  return names;
}

std::vector<OnnxNode> read_needed_nodes(const onnx::GraphProto& graph, OnnxModel& model);

std::shared_ptr<const OnnxModel> read_branch(const onnx::GraphProto& graph,
                                             const std::vector<std::string>& outer,
                                             OnnxModel& model) {
  auto branch = std::make_shared<OnnxModel>();
  for (const std::string& name : outer) {
    branch->inputs.push_back({name, {}});
  }
  for (const Proto& tensor : graph.initializer()) {
    branch->constants[tensor.name()] = read_or_note(tensor, *branch);
  }
  for (const auto& output : graph.output()) {
    branch->outputs.push_back(output.name());
  }
  branch->nodes = read_needed_nodes(graph, *branch);
  branch->inputs.clear();
  note_fault(model, branch->fault);
  return branch;
}

Attribute read_attribute(const onnx::AttributeProto& proto, OnnxModel& model) {
  Attribute attribute{{proto.ints().begin(), proto.ints().end()},
                      {proto.floats().begin(), proto.floats().end()},
                      proto.s(),
                      proto.has_t() ? read_or_note(proto.t(), model) : nullptr};
  // Some writers leave out a number that is zero.
  if (proto.has_i() || proto.type() == onnx::AttributeProto::INT) {
    attribute.integers = {proto.i()};
  }
  if (proto.has_f() || proto.type() == onnx::AttributeProto::FLOAT) {
    attribute.reals = {proto.f()};
  }
  return attribute;
}

bool is_own_domain(const std::string& domain) {
  return domain.empty() || domain == "ai.onnx";
}

OnnxNode read_node(const onnx::NodeProto& proto, OnnxModel& model) {
  OnnxNode node{
      is_own_domain(proto.domain()) ? proto.op_type() : proto.domain() + "." + proto.op_type(),
      proto.name().empty() ? proto.output(0) : proto.name(),
      names_read(proto),
      {proto.output().begin(), proto.output().end()},
      {}};
  for (const onnx::AttributeProto& attribute : proto.attribute()) {
    node.attributes[attribute.name()] = read_attribute(attribute, model);
    if (attribute.has_t()) {
      model.types[proto.output(0)] = attribute.t().data_type();
    }
    if (node.type == "If" && attribute.has_g() && proto.attribute_size() == 2) {
      node.attributes[attribute.name()].graph = read_branch(attribute.g(), node.inputs, model);
    }
  }
  return node;
}

Shape declared_shape(const onnx::ValueInfoProto& proto) {
  Shape shape;
  for (const auto& dimension : proto.type().tensor_type().shape().dim()) {
    shape.push_back(dimension.dim_value() > 0 ? dimension.dim_value() : -1);
  }
  return shape;
}

Port read_port(const onnx::ValueInfoProto& proto, OnnxModel& model) {
  const int type = proto.type().tensor_type().elem_type();
  // The types from UINT8 to INT64 are all integers.
  const bool integer = (type >= Proto::UINT8 && type <= Proto::INT64) || type == Proto::BOOL ||
                       type == Proto::UINT32 || type == Proto::UINT64;
  if (!integer && !is_real_type(type)) {
    note_fault(
        model,
        fmt::format(
            "its input '{}' is not floating-point or integer; export it with FP32 or FP16 inputs",
            proto.name()));
  } else if (!proto.type().tensor_type().has_shape()) {
    note_fault(model, fmt::format("its input '{}' has no shape; export it with one", proto.name()));
  }
  model.types[proto.name()] = type;
  return {proto.name(), declared_shape(proto), integer};
}

// Depth first from the outputs, without recursion: a chain of nodes can be very long.
std::vector<OnnxNode> read_needed_nodes(const onnx::GraphProto& graph, OnnxModel& model) {
  std::set<std::string> known{""};
  for (const Port& input : model.inputs) {
    known.insert(input.name);
  }
  std::map<std::string, const onnx::NodeProto*> producers;
  for (const onnx::NodeProto& node : graph.node()) {
    for (const std::string& output : node.output()) {
      producers.emplace(output, &node);
    }
  }
  std::vector<OnnxNode> nodes;
  std::set<const onnx::NodeProto*> entered;
  // The flag says that the name's inputs have been dealt with.
  std::vector<std::pair<std::string, bool>> stack;
  for (auto output = model.outputs.rbegin(); output != model.outputs.rend(); ++output) {
    stack.emplace_back(*output, false);
  }
  while (!stack.empty()) {
    const auto [name, ready] = stack.back();
    stack.pop_back();
    if (known.contains(name) || model.constants.contains(name)) {
      continue;
    }
    const auto producer = producers.find(name);
    if (producer == producers.end()) {
      throw UsageError(fmt::format("it is damaged: nothing produces the tensor '{}'", name));
    }
    const onnx::NodeProto& node = *producer->second;
    if (ready) {
      nodes.push_back(read_node(node, model));
      known.insert(node.output().begin(), node.output().end());
      continue;
    }
    if (!entered.insert(&node).second) {
      throw UsageError(fmt::format("it is damaged: the tensor '{}' depends on itself", name));
    }
    stack.emplace_back(name, true);
    const std::vector<std::string> inputs = names_read(node);
    for (auto input = inputs.rbegin(); input != inputs.rend(); ++input) {
      stack.emplace_back(*input, false);
    }
  }
  return nodes;
}

}  // namespace

bool has_sane_sizes(const Shape& shape) {
  Shape filled = shape;
  std::erase(filled, 0);
  return std::all_of(shape.begin(), shape.end(), [](std::int64_t size) { return size >= 0; }) &&
         element_count(filled) <= max_elements;
}

bool is_real_type(std::int64_t data_type) {
  return data_type == Proto::FLOAT || data_type == Proto::FLOAT16 || data_type == Proto::DOUBLE;
}

OnnxModel parse_onnx(std::string_view bytes, WeightFiles* weights) {
  if (bytes.starts_with("version https://git-lfs")) {
    throw UsageError("this is a Git LFS pointer, not the model; run `git lfs pull`");
  }
  if (bytes.starts_with("PK\x03\x04")) {
    throw UsageError("this is a ZIP archive or a PyTorch checkpoint; export the model to ONNX");
  }
  onnx::ModelProto proto;
  if (!proto.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())) ||
      proto.graph().output().empty()) {
    throw UsageError("not an ONNX model, or one that is damaged or cut short");
  }
  OnnxModel model;
  try {
    if (weights != nullptr) {
      bring_inside(*proto.mutable_graph(), *weights);
    }
  } catch (const UsageError& error) {
    note_fault(model, error.what());
  }
  for (const auto& opset : proto.opset_import()) {
    if (is_own_domain(opset.domain())) {
      model.opset = static_cast<int>(opset.version());
    }
  }
  for (const auto& entry : proto.metadata_props()) {
    model.metadata[entry.key()] = entry.value();
  }
  std::set<std::string> used;
  for (const onnx::NodeProto& node : proto.graph().node()) {
    std::ranges::move(names_read(node), std::inserter(used, used.end()));
  }
  for (const auto& output : proto.graph().output()) {
    model.outputs.push_back(output.name());
    model.output_shapes.push_back(declared_shape(output));
    used.insert(output.name());
  }
  std::set<std::string> initialized;
  for (const Proto& tensor : proto.graph().initializer()) {
    initialized.insert(tensor.name());
    if (used.contains(tensor.name())) {
      model.constants[tensor.name()] = read_or_note(tensor, model);
      model.types[tensor.name()] = tensor.data_type();
    } else if (tensor.name().ends_with(".anchor_grid")) {
      note_anchors(tensor, model);
    }
  }
  for (const auto& input : proto.graph().input()) {
    // Old files list their weights among the inputs.
    if (!initialized.contains(input.name())) {
      model.inputs.push_back(read_port(input, model));
    }
  }
  model.nodes = read_needed_nodes(proto.graph(), model);
  return model;
}

}  // namespace saccade::graph
