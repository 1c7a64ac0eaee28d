#include "graph/onnx/onnx_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "base/encoding/sha256.h"
#include "base/files.h"
#include "base/log.h"
#include "base/storage/about_file.h"
#include "graph/import/importer.h"
#include "graph/one_sample.h"
#include "graph/onnx/onnx_model.h"
#include "graph/onnx/quantised.h"
#include "graph/onnx/weight_files.h"
#include "graph/passes/passes.h"

namespace saccade::graph {
namespace {

// Protobuf's own limit.
constexpr std::size_t max_file_bytes = std::numeric_limits<int>::max();

void refuse_quantised(const OnnxModel& model) {
  if (std::ranges::any_of(model.nodes, is_quantised)) {
    throw UsageError(fmt::format(
        "it is quantised in a way that is not supported ({}); export it in FP32 or FP16",
        model.fault));
  }
}

}  // namespace

OnnxFile::OnnxFile(const std::filesystem::path& path, Checking checking) : path_(path) {
  const std::string bytes = read_file(path, max_file_bytes);
  Sha256 digest;
  digest.add(bytes);
  WeightFiles weights(path, digest);
  OnnxModel model = about_file(path_, [&] { return parse_onnx(bytes, &weights); });
  dequantise(model);
  clamped_model_ = std::make_shared<const OnnxModel>(model);
  drop_needless_clamps(model);
  model_ = std::make_shared<const OnnxModel>(std::move(model));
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
  return with_model(std::move(model));
}

OnnxFile OnnxFile::with_model(OnnxModel model) const {
  OnnxFile file = *this;
  file.model_ = file.clamped_model_ = std::make_shared<const OnnxModel>(std::move(model));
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
  Graph graph = about_file(path_, [&] { return import_graph(*clamped_model_, input_shapes); });
  optimise(graph);
  return graph;
}

}  // namespace saccade::graph
