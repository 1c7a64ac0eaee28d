#pragma once

#include "graph/onnx_file.h"
#include "model/detector.h"

namespace saccade::model {

// Describes the output of a classifier whose graph and input are set, so that a lane gives one
// detection for each picture: its likeliest class. With two `labels`, a lone score is that of the
// second class, and the first has the rest. Throws UsageError unless one output scores the classes.
void read_as_classifier(Detector& detector, const graph::OnnxFile& file, std::size_t labels);

}  // namespace saccade::model
