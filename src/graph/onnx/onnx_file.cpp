#include "graph/onnx/onnx_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <set>

#include "base/encoding/sha256.h"
#include "base/files.h"
#include "base/log.h"
#include "base/storage/about_file.h"
#include "graph/import/importer.h"
#include "graph/one_sample.h"
#include "graph/onnx/onnx_model.h"
#include "graph/onnx/weight_files.h"
#include "graph/passes/passes.h"

namespace saccade::graph {
namespace {

// Protobuf's own limit.
constexpr std::size_t max_file_bytes = std::numeric_limits<int>::max();

void refuse_quantised(const OnnxModel& model) {
  for (const OnnxNode& node : model.nodes) {
    const std::string_view type = std::string_view(node.type).substr(node.type.rfind('.') + 1);
    const bool quantised = type.find("uantize") != std::string_view::npos ||
                           type.starts_with("QLinear") || type.ends_with("Integer") ||
                           type == "QGemm" || type == "MatMulNBits" || type == "MatMulBnb4";
    if (quantised) {
      throw UsageError(fmt::format(
          "it is quantised (it has {}), which is not supported; export it in FP32 or FP16",
          node.type));
    }
  }
}

}  // namespace

OnnxFile::OnnxFile(const std::filesystem::path& path, Checking checking) : path_(path) {
  const std::string bytes = read_file(path, max_file_bytes);
  Sha256 digest;
  digest.add(bytes);
  WeightFiles weights(path, digest);
  model_ =
      about_file(path_, [&] { return std::make_shared<OnnxModel>(parse_onnx(bytes, &weights)); });
  sha256_ = digest.finish();
  weight_stamps_ = weights.stamps();
  if (checking == Checking::at_once) {
    check();
  }
}

void OnnxFile::check() const {
  about_file(path_, [&] {
    refuse_quantised(*model_);
    check_operators(*model_);
  });
}

const std::vector<Port>& OnnxFile::inputs() const {
  return model_->inputs;
}

const std::map<std::string, std::string>& OnnxFile::metadata() const {
  return model_->metadata;
}

OnnxFile OnnxFile::with_constants(const std::map<std::string, TensorPtr>& values) const {
  OnnxModel model = *model_;
  std::erase_if(model.inputs, [&](const Port& input) { return values.contains(input.name); });
  model.constants.insert(values.begin(), values.end());
  OnnxFile file = *this;
  file.model_ = std::make_shared<const OnnxModel>(std::move(model));
  return file;
}

OnnxFile OnnxFile::ending_at(const std::string& tensor) const {
  OnnxModel model = *model_;
  model.outputs = {tensor};
  model.output_shapes = {{}};
  model.nodes.clear();
  std::set<std::string> needed{tensor};
  for (auto node = model_->nodes.rbegin(); node != model_->nodes.rend(); ++node) {
    if (std::ranges::any_of(node->outputs, [&](const std::string& output) {
          return !output.empty() && needed.contains(output);
        })) {
      needed.insert(node->inputs.begin(), node->inputs.end());
      model.nodes.push_back(*node);
    }
  }
  std::ranges::reverse(model.nodes);
  OnnxFile file = *this;
  file.model_ = std::make_shared<const OnnxModel>(std::move(model));
  return file;
}

Graph OnnxFile::import(const std::vector<Shape>& input_shapes) const {
  return about_file(path_, [&] { return import_graph(*model_, input_shapes); });
}

Graph OnnxFile::import_one_sample(Shape shape) const {
  const std::int64_t batch = inputs().front().shape.front();
  if (batch <= 1) {
    return import({shape});
  }
  shape.front() = batch;
  Graph graph = import({shape});
  const double share = count_flops(graph) / static_cast<double>(batch);
  keep_one_sample(graph);
  constexpr double noticeable = 1.1;
  if (const double flops = count_flops(graph); flops > noticeable * share) {
    log::warning(
        "{}: a part of it can only run on its fixed batch of {}, which makes {:.1f} times the "
        "work; export it with a batch of 1 or an open one",
        path_.string(), batch, flops / share);
  }
  return graph;
}

Graph OnnxFile::compile(const std::vector<Shape>& input_shapes) const {
  check();
  Graph graph = import(input_shapes);
  optimise(graph);
  return graph;
}

}  // namespace saccade::graph
