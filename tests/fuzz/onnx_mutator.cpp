// Most changes to a protobuf's bytes only make it unreadable. These keep it readable, and change
// what the importer reasons about: sizes, attributes, operators and wiring.

#include <onnx/onnx_pb.h>

#include <array>
#include <cstdint>
#include <limits>
#include <random>

#include "graph/import/call.h"

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t limit);

namespace saccade::graph {
namespace {

class Mutator {
 public:
  Mutator(onnx::GraphProto& graph, unsigned seed) : graph_(graph), random_(seed) {}

  void mutate() {
    for (int count = 1 + below(3); count > 0; --count) {
      const int choice = below(6);
      if (choice == 0 && !graph_.input().empty()) {
        reshape(*any(*graph_.mutable_input()).mutable_type()->mutable_tensor_type());
      } else if (choice <= 2 && !graph_.initializer().empty()) {
        change(any(*graph_.mutable_initializer()));
      } else {
        change(any(*graph_.mutable_node()));
      }
    }
  }

 private:
  int below(std::size_t count) { return static_cast<int>(random_() % count); }

  template <typename List>
  auto any(List& list) -> decltype(list[0]) {
    return list[below(list.size())];
  }

  std::int64_t number() {
    using Limits = std::numeric_limits<std::int64_t>;
    constexpr std::array<std::int64_t, 10> edges{
        0, 1, 4096, 1 << 15, 1 << 24, 1 << 28, 1 << 30, 1LL << 31, Limits::max(), Limits::min()};
    return below(3) == 0 ? any(edges) : below(12) - 3;
  }

  template <typename Numbers>
  void change_list(Numbers& numbers) {
    const int choice = below(6);
    if (numbers.empty() || choice == 0) {
      numbers.Add(number());
    } else if (choice == 1) {
      numbers.RemoveLast();
    } else {
      any(numbers) = number();
    }
  }

  void reshape(onnx::TypeProto::Tensor& type) {
    auto& sizes = *type.mutable_shape()->mutable_dim();
    if (!sizes.empty() && below(8) == 0) {
      sizes.RemoveLast();
    } else {
      (sizes.empty() || below(8) == 0 ? *sizes.Add() : any(sizes)).set_dim_value(number());
    }
  }

  void change(onnx::TensorProto& tensor) {
    if (!tensor.int64_data().empty() && below(3) != 0) {
      any(*tensor.mutable_int64_data()) = number();
      return;
    }
    change_list(*tensor.mutable_dims());
    const std::int64_t count = element_count({tensor.dims().begin(), tensor.dims().end()});
    const int held = count >= 0 && count <= 1024 ? static_cast<int>(count) : 0;
    const bool integers = (tensor.data_type() == onnx::TensorProto::INT64) != (below(8) == 0);
    tensor.clear_raw_data();
    tensor.set_data_type(integers ? onnx::TensorProto::INT64 : onnx::TensorProto::FLOAT);
    tensor.mutable_int64_data()->Resize(integers ? held : 0, number());
    tensor.mutable_float_data()->Resize(integers ? 0 : held, static_cast<float>(number()));
  }

  std::string tensor_name() {
    const int choice = below(4);
    if (choice == 0 && !graph_.input().empty()) {
      return any(graph_.input()).name();
    }
    if (choice <= 2 && !graph_.initializer().empty()) {
      return any(graph_.initializer()).name();
    }
    const onnx::NodeProto& node = any(graph_.node());
    return node.output().empty() ? "" : any(node.output());
  }

  void change(onnx::NodeProto& node) {
    const int choice = below(6);
    if (choice == 0) {
      const std::array tables{layer_operators(), elementwise_operators(), movement_operators(),
                              constant_operators()};
      node.set_op_type(std::string(any(any(tables)).type));
    } else if (choice == 1) {
      (node.input().empty() || below(3) == 0 ? *node.add_input() : any(*node.mutable_input())) =
          tensor_name();
    } else if (choice == 2 || node.attribute().empty()) {
      constexpr std::array names{"axis",    "axes", "perm",      "group",        "split",    "to",
                                 "strides", "pads", "dilations", "kernel_shape", "ceil_mode"};
      onnx::AttributeProto& added = *node.add_attribute();
      added.set_name(any(names));
      for (int count = 1 << below(3); count > 0; --count) {
        added.add_ints(number());
      }
    } else if (onnx::AttributeProto& attribute = any(*node.mutable_attribute());
               attribute.has_i()) {
      attribute.set_i(number());
    } else {
      change_list(*attribute.mutable_ints());
    }
  }

  onnx::GraphProto& graph_;
  std::minstd_rand random_;
};

}  // namespace
}  // namespace saccade::graph

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t limit, unsigned seed) {
  onnx::ModelProto model;
  if (seed % 4 != 0 && model.ParseFromArray(data, static_cast<int>(size)) &&
      !model.graph().node().empty()) {
    saccade::graph::Mutator(*model.mutable_graph(), seed).mutate();
    if (const std::size_t length = model.ByteSizeLong();
        length <= limit && model.SerializeToArray(data, static_cast<int>(length))) {
      return length;
    }
  }
  return LLVMFuzzerMutate(data, size, limit);
}
