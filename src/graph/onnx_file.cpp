#include "graph/onnx_file.h"

#include <limits>

#include "base/about_file.h"
#include "base/files.h"
#include "base/sha256.h"
#include "graph/import/importer.h"
#include "graph/onnx_model.h"
#include "graph/passes/passes.h"

namespace saccade::graph {
namespace {

// Protobuf's own limit.
constexpr std::size_t max_file_bytes = std::numeric_limits<int>::max();

}  // namespace

OnnxFile::OnnxFile(const std::filesystem::path& path) : path_(path) {
  const std::string bytes = read_file(path, max_file_bytes);
  model_ = about_file(path_, [&] {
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
  Graph graph = about_file(path_, [&] { return import_graph(*model_, input_shapes); });
  optimise(graph);
  return graph;
}

}  // namespace saccade::graph
