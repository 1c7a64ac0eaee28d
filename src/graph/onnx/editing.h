#pragma once

#include <set>
#include <string>
#include <vector>

#include "graph/onnx/onnx_model.h"

// For the rewrites that work on a file's own nodes, before they are imported.
namespace saccade::graph {

// Whether one of the tensors has one of the names. An empty one stands for none.
bool any_in(const std::vector<std::string>& tensors, const std::set<std::string>& names);

// Drops the nodes and constants that no output needs.
void prune(OnnxModel& model);

// The same model with these tensors as its outputs.
OnnxModel ending_at(OnnxModel model, const std::vector<std::string>& tensors);

// Whether the node only moves, repeats or picks the values of its first input.
bool only_moves(const OnnxNode& node);

// The attribute's first integer.
std::int64_t integer_of(const OnnxNode& node, std::string_view name, std::int64_t otherwise);

// The file's constants, with those that are Constant nodes or their copies.
std::map<std::string, TensorPtr> find_literals(const OnnxModel& model);

TensorPtr real_tensor(Shape shape, std::vector<float> numbers);

}  // namespace saccade::graph
