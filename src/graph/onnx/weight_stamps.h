#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "base/storage/file_stamp.h"

namespace saccade::graph {

// The files of weights that were read with an ONNX file, by the names that it gives them.
using WeightStamps = std::map<std::string, FileStamp>;

// Whether that ONNX file, if it were read from `model` now, would get those same weights.
bool has_weights(const std::filesystem::path& model, const WeightStamps& stamps);

}  // namespace saccade::graph
