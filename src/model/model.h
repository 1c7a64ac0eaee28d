#pragma once

#include <memory>
#include <string>
#include <vector>

#include "compute/sampling.h"
#include "graph/graph.h"
#include "graph/onnx/weight_stamps.h"
#include "model/options.h"
#include "tasks/head.h"

namespace saccade::graph {
class OnnxFile;
}

namespace saccade::model {

class InputShapes;

// A network together with what is needed to feed it pictures and to read its outputs.
struct Model {
  std::string name;  // The catalog's name, or the file's.
  std::string sha256;
  std::string family;
  std::vector<std::string> labels;
  graph::Graph graph;

  InputFormat input;
  tasks::Head head;
  float default_confidence = 0;  // The family's.
  graph::WeightStamps weight_stamps;
  std::vector<std::string> remarks;  // How it is fed or read, where that is not the family's way.
  std::shared_ptr<InputShapes> shapes;  // Null unless `size: auto` may give it other inputs.

  // Of a network that finds objects, as every source's does.
  tasks::BoxHead& boxes() { return std::get<tasks::BoxHead>(head); }
  const tasks::BoxHead& boxes() const { return std::get<tasks::BoxHead>(head); }
};

// Throws UsageError.
Model load_detector(const ModelOptions& options);

// Its steps. The first fetches a catalog model, and sets the name, the path and perhaps the family.
// The second does not check the file yet, and leaves out an NMS inside it where it can.
ModelOptions locate_model(ModelOptions options);
graph::OnnxFile open_detector(const std::filesystem::path& path);
Model read_detector(const graph::OnnxFile& file, const ModelOptions& options);

}  // namespace saccade::model
