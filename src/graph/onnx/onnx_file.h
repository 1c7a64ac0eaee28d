#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "graph/onnx/weight_stamps.h"

namespace saccade::graph {

struct OnnxModel;

struct Port {
  std::string name;
  Shape shape;  // -1 for a dimension that the file leaves open.
  bool integer = false;
};

// A parsed ONNX file. Its errors are UsageErrors that start with the file's path.
class OnnxFile {
 public:
  enum class Checking { at_once, later };

  // Reads its weights from other files too, where it has them there.
  explicit OnnxFile(const std::filesystem::path& path, Checking checking = Checking::at_once);

  // Refuses a file that has operators that we lack, naming all of them.
  void check() const;

  const std::filesystem::path& path() const { return path_; }
  // Of the file, and then of the weights that lie outside it.
  const std::string& sha256() const { return sha256_; }
  const WeightStamps& weight_stamps() const { return weight_stamps_; }
  const std::vector<Port>& inputs() const;
  const std::map<std::string, std::string>& metadata() const;
  const OnnxModel& model() const { return *model_; }

  // The same file with those inputs known.
  OnnxFile with_constants(const std::map<std::string, TensorPtr>& values) const;

  // The same file with a rewritten network.
  OnnxFile with_model(OnnxModel model) const;

  // As `compile`, without the check and the passes.
  Graph import(const std::vector<Shape>& input_shapes) const;

  // As `import`, for a file with one input, and a shape whose batch is 1 whatever the file's is.
  Graph import_one_sample(Shape shape) const;

  // The network for inputs of these shapes: constants folded, layers fused, and each output named
  // as in the file. A quantised one has all of its clamps, and not only those that it needs.
  Graph compile(const std::vector<Shape>& input_shapes) const;

 private:
  std::filesystem::path path_;
  std::string sha256_;
  WeightStamps weight_stamps_;
  std::shared_ptr<const OnnxModel> model_;
  std::shared_ptr<const OnnxModel> clamped_model_;
};

}  // namespace saccade::graph
