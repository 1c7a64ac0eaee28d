#pragma once

#include <string>
#include <vector>

#include "base/box_decoding.h"
#include "base/frame.h"
#include "base/sampling.h"
#include "graph/graph.h"
#include "graph/weight_stamps.h"
#include "model/options.h"

namespace saccade::graph {
class OnnxFile;
}

namespace saccade::model {

// A network together with what is needed to feed it pictures and read boxes from it.
struct Detector {
  std::string name;  // The catalog's name, or the file's.
  std::string sha256;
  std::string family;
  std::vector<std::string> labels;
  graph::Graph graph;

  InputFormat input;
  OutputFormat output;
  // For each of the network's classes, an index into `labels`, or -1 if it is never reported.
  std::vector<int> class_ids;
  LeastScores least_scores;      // For frames that bring none. When empty, the output's confidence.
  float default_confidence = 0;  // The family's.
  // Which of the graph's outputs are RawOutput's `scores` and `boxes`.
  int score_output = 0;
  int box_output = 0;
  graph::WeightStamps weight_stamps;
  std::vector<std::string> remarks;  // How it is fed or read, where that is not the family's way.
};

// Throws UsageError.
Detector load_detector(const ModelOptions& options);

// Its steps. The first fetches a catalog model, and sets the name, the path and perhaps the family.
// The second does not check the file yet, and leaves out an NMS inside it where it can.
ModelOptions locate_model(ModelOptions options);
graph::OnnxFile open_detector(const std::filesystem::path& path);
Detector read_detector(const graph::OnnxFile& file, const ModelOptions& options);

}  // namespace saccade::model
