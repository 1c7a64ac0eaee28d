#include "tasks/embed/recognition.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "graph/features.h"

namespace saccade::tasks {

EmbeddingHead recognise_embedder(const graph::Graph& graph) {
  constexpr std::int64_t longest = 16384;
  const std::vector<graph::Port> outputs = output_ports(graph);
  std::vector<EmbeddingHead> rows;
  std::vector<EmbeddingHead> named;
  for (int index = 0; index < std::ssize(outputs); ++index) {
    const graph::Port& port = outputs[index];
    const std::int64_t length = graph::element_count(port.shape);
    if (graph::is_one_row(port.shape) && length > 1 && length <= longest &&
        !graph.values[graph.outputs[index]].integer) {
      rows.push_back({index, static_cast<int>(length)});
      if (lower_case(port.name).find("embed") != std::string::npos) {
        named.push_back(rows.back());
      }
    }
  }
  if (rows.size() != 1 && named.size() != 1) {
    throw UsageError(fmt::format(
        "an embedder gives one row of 2 to {} features, but this network gives {}{}", longest,
        describe_ports(outputs), rows.empty() ? "" : "; name the one to read 'embedding'"));
  }
  return rows.size() == 1 ? rows.front() : named.front();
}

}  // namespace saccade::tasks
