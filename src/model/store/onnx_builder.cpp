#include "model/store/onnx_builder.h"

#include <onnx/onnx_pb.h>

namespace saccade::model {
namespace {

using Integers = OnnxBuilder::Integers;

void describe(onnx::ValueInfoProto& value, const std::string& name, const Integers& shape) {
  value.set_name(name);
  onnx::TypeProto_Tensor& type = *value.mutable_type()->mutable_tensor_type();
  type.set_elem_type(onnx::TensorProto::FLOAT);
  for (const std::int64_t size : shape) {
    type.mutable_shape()->add_dim()->set_dim_value(size);
  }
}

std::string add_initializer(onnx::GraphProto& graph, onnx::TensorProto::DataType type,
                            const Integers& shape, std::span<const std::byte> bytes) {
  onnx::TensorProto& tensor = *graph.add_initializer();
  tensor.set_name("constant_" + std::to_string(graph.initializer_size()));
  tensor.set_data_type(type);
  tensor.mutable_dims()->Add(shape.begin(), shape.end());
  tensor.set_raw_data(bytes.data(), bytes.size());
  return tensor.name();
}

void add_attribute(onnx::NodeProto& node, const OnnxBuilder::Attribute& attribute) {
  onnx::AttributeProto& added = *node.add_attribute();
  added.set_name(attribute.name);
  if (const auto* integers = std::get_if<Integers>(&attribute.value)) {
    added.set_type(onnx::AttributeProto::INTS);
    added.mutable_ints()->Add(integers->begin(), integers->end());
  } else {
    added.set_type(onnx::AttributeProto::FLOAT);
    added.set_f(std::get<float>(attribute.value));
  }
}

}  // namespace

OnnxBuilder::OnnxBuilder(const std::string& graph_name)
    : model_(std::make_unique<onnx::ModelProto>()) {
  model_->set_ir_version(8);
  model_->set_producer_name("saccade");
  model_->add_opset_import()->set_version(17);
  model_->mutable_graph()->set_name(graph_name);
}

OnnxBuilder::~OnnxBuilder() = default;

std::string OnnxBuilder::input(const std::string& name, const Integers& shape) {
  describe(*model_->mutable_graph()->add_input(), name, shape);
  return name;
}

std::string OnnxBuilder::constant(const Integers& shape, std::span<const float> values) {
  return add_initializer(*model_->mutable_graph(), onnx::TensorProto::FLOAT, shape,
                         std::as_bytes(values));
}

std::string OnnxBuilder::constant(const Integers& values) {
  return add_initializer(*model_->mutable_graph(), onnx::TensorProto::INT64,
                         {static_cast<std::int64_t>(values.size())},
                         std::as_bytes(std::span(values)));
}

std::string OnnxBuilder::node(const std::string& type, const std::vector<std::string>& inputs,
                              const std::vector<Attribute>& attributes) {
  onnx::NodeProto& added = *model_->mutable_graph()->add_node();
  added.set_op_type(type);
  added.set_name(type + "_" + std::to_string(model_->graph().node_size()));
  for (const std::string& name : inputs) {
    added.add_input(name);
  }
  for (const Attribute& attribute : attributes) {
    add_attribute(added, attribute);
  }
  added.add_output(added.name());
  return added.name();
}

void OnnxBuilder::output_latest(const std::string& name, const Integers& shape) {
  onnx::GraphProto& graph = *model_->mutable_graph();
  graph.mutable_node(graph.node_size() - 1)->set_output(0, name);
  describe(*graph.add_output(), name, shape);
}

std::string OnnxBuilder::serialize() const {
  return model_->SerializeAsString();
}

}  // namespace saccade::model
