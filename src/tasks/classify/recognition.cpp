#include "tasks/classify/recognition.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "base/error.h"
#include "graph/features.h"
#include "graph/onnx/onnx_model.h"
#include "tasks/classify/features.h"

namespace saccade::tasks {
namespace {

// What a tensor holds. Of a node's inputs, the latest in this order decides for its outputs.
enum class Content { constant, probabilities, logits, choices };

using Contents = std::map<std::string, Content>;

Content content_after(const graph::OnnxNode& node, Content read) {
  if (read == Content::constant || node.type == "Shape") {
    return Content::constant;
  }
  if (is_layer(node)) {
    return Content::logits;
  }
  if (read == Content::choices || is_one_of(node, {"ArgMax", "ArgMin", "TopK"})) {
    return Content::choices;
  }
  if (is_one_of(node, {"Exp", "HardSigmoid", "Sigmoid", "Softmax"})) {
    return Content::probabilities;
  }
  return is_one_of(node, {"Einsum", "Log", "LogSoftmax"}) ? Content::logits : read;
}

Contents find_contents(const graph::OnnxModel& model) {
  Contents contents;
  for (const graph::Port& input : model.inputs) {
    contents[input.name] = Content::logits;
  }
  for (const graph::OnnxNode& node : model.nodes) {
    Content read = Content::constant;
    for (const std::string& input : node.inputs) {
      read = input.empty() ? read : std::max(read, contents[input]);
    }
    for (const std::string& output : node.outputs) {
      contents[output] = content_after(node, read);
    }
  }
  return contents;
}

struct Row {
  int output = 0;
  std::int64_t length = 0;
  bool has_probabilities = false;
};

Row find_row(const graph::Graph& graph, const graph::OnnxModel& model) {
  const std::vector<graph::Port> outputs = output_ports(graph);
  Contents contents = find_contents(model);
  std::vector<Row> rows;
  bool chooses = false;
  for (int index = 0; index < std::ssize(outputs); ++index) {
    const graph::Port& port = outputs[index];
    const Content content = contents[port.name];
    if (content == Content::choices || graph.values[graph.outputs[index]].integer) {
      chooses = true;
    } else if (graph::is_one_row(port.shape)) {
      rows.push_back({index, graph::element_count(port.shape), content == Content::probabilities});
      if (port.name == "logits") {
        return rows.back();
      }
    }
  }
  // Beside a chosen class, a lone number is only that one's score.
  if (chooses && std::ranges::all_of(rows, [](const Row& row) { return row.length == 1; })) {
    throw UsageError(fmt::format(
        "it picks its own classes ({}); export it so that it gives a score for every class",
        describe_ports(outputs)));
  }
  // Logits, and the probabilities made of them.
  if (rows.size() == 2 && rows[0].length == rows[1].length &&
      rows[0].has_probabilities != rows[1].has_probabilities) {
    return rows[0].has_probabilities ? rows[0] : rows[1];
  }
  if (rows.size() != 1) {
    throw UsageError(fmt::format(
        "a classifier gives one output of 1 x classes, but this network gives {}{}",
        describe_ports(outputs), rows.empty() ? "" : "; name the one to read 'logits'"));
  }
  return rows.front();
}

// A probability p becomes 1 - p and p. A logit x becomes 0 and x, whose softmax is the same.
void add_opposite(graph::Graph& graph, Row& row) {
  const auto pair = [&](float first, float second) {
    const graph::Tensor tensor{{1, 2}, {first, second}};
    return graph.add_value("pair", tensor.shape, std::make_shared<const graph::Tensor>(tensor));
  };
  const float one = row.has_probabilities ? 1 : 0;
  const graph::ValueId score =
      graph.add_node("score", graph::Reshape{}, {graph.outputs[row.output]}, {1, 1});
  graph.outputs[row.output] =
      graph.add_node("scores", graph::Elementwise{{{Function::multiply, 1}, {Function::add, 2}}},
                     {score, pair(-one, 1), pair(one, 0)}, {1, 2});
  row.length = 2;
}

}  // namespace

ClassHead recognise_classifier(graph::Graph& graph, const graph::OnnxModel& model,
                               std::size_t labels) {
  Row row = find_row(graph, model);
  const bool labelled = std::cmp_equal(labels, row.length);
  if (const auto sign = find_sign_of_features(graph, model, row.output, labelled);
      sign && !row.has_probabilities && row.length > 1) {
    throw UsageError(fmt::format(
        "{} ({}), which end in {} and not in a layer that scores classes. Set `task: embed`, or "
        "export it with its classifying head",
        gives_features, describe_ports(output_ports(graph)), *sign));
  }
  if (row.length == 1 && labels == 2) {
    add_opposite(graph, row);
  }
  return {row.output, static_cast<int>(row.length), row.has_probabilities};
}

bool holds_probabilities(const graph::OnnxModel& model, const std::string& tensor) {
  return find_contents(model)[tensor] == Content::probabilities;
}

}  // namespace saccade::tasks
