#pragma once

#include "graph/onnx_file.h"
#include "model/detector.h"

namespace saccade::model {

// Describes the output of a classifier whose graph and input are set, so that a lane gives one
// detection for each picture: its likeliest class. Throws UsageError when no output is one row.
void read_as_classifier(Detector& detector, const graph::OnnxFile& file);

}  // namespace saccade::model
