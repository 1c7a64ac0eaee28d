#pragma once

#include <optional>

#include "graph/onnx/onnx_file.h"
#include "model/options.h"

// What a detector's file takes, and at which size.
namespace saccade::model {

// The input that is the picture. Throws UsageError unless the others are known companions of it.
const graph::Port& image_port(const graph::OnnxFile& file);

// The file's own size where it has one, then `wanted`, then the one in its metadata, then `usual`.
// Throws UsageError.
InputSize exported_size(const graph::OnnxFile& file, std::optional<InputSize> wanted,
                        InputSize usual);

// The network, not yet optimised, for a picture of the exported size or else of the wanted one.
// That is its only input: `orig_target_sizes` is the picture's size, so that boxes come out in its
// pixels, and `pixel_mask` hides nothing. Its UsageErrors start with the file's path.
graph::Graph compile_detector(const graph::OnnxFile& file, InputSize exported,
                              std::optional<InputSize> wanted);

}  // namespace saccade::model
