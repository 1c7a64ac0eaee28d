#include "graph/onnx_file.h"

#include <fmt/core.h>

#include <limits>

#include "base/error.h"
#include "base/files.h"
#include "base/sha256.h"
#include "graph/import/importer.h"
#include "graph/onnx_model.h"
#include "graph/passes/passes.h"

namespace saccade::graph {
namespace {

// Protobuf's own limit.
constexpr std::size_t max_file_bytes = std::numeric_limits<int>::max();

template <typename Work>
auto naming_file(const std::filesystem::path& path, Work work) {
  try {
    return work();
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{}: {}", path.string(), error.what()));
  }
}

}  // namespace

OnnxFile::OnnxFile(const std::filesystem::path& path) : path_(path) {
  const std::string bytes = read_file(path, max_file_bytes);
  model_ = naming_file(path_, [&] {
    auto model = std::make_shared<OnnxModel>(parse_onnx(bytes));
    check_operators(*model);
    return model;
  });
  sha256_ = saccade::sha256(bytes);
}

const std::vector<Port>& OnnxFile::inputs() const {
  return model_->inputs;
}

const std::map<std::string, std::string>& OnnxFile::metadata() const {
  return model_->metadata;
}

Graph OnnxFile::compile(const std::vector<Shape>& input_shapes) const {
  Graph graph = naming_file(path_, [&] { return import_graph(*model_, input_shapes); });
  optimise(graph);
  return graph;
}

}  // namespace saccade::graph
