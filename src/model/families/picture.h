#pragma once

#include "graph/onnx/onnx_file.h"
#include "model/families/preprocessing.h"

// Lanes give every network real numbers, as batch x 3 x height x width. These adapt the files that
// take their picture in another form, whatever their task.
namespace saccade::model {

// The same file, with nodes in front of a picture that is integers, has its channels last, or is
// grey bytes. Its input keeps its name. A file with no such input is returned as it is.
graph::OnnxFile with_planar_picture(const graph::OnnxFile& file);

// Whether the picture is integers. Ask this of the file as it was read.
bool takes_integers(const graph::OnnxFile& file);

// The usual colours, or levels from 0 to 255 in their order if the picture is integers.
Colours usual_colours(const graph::OnnxFile& file, const Colours& usual);

}  // namespace saccade::model
