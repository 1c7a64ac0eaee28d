#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"
#include "model/options.h"

namespace saccade::model {

// A network together with what is needed to feed it pictures and read boxes from it.
struct Detector {
  std::string name;  // The catalog's name, or the file's.
  std::string sha256;
  std::string family;
  std::vector<std::string> labels;
  graph::Graph graph;
};

// Throws UsageError.
Detector load_detector(const ModelOptions& options);

}  // namespace saccade::model
