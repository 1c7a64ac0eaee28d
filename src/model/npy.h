#pragma once

#include <filesystem>

#include "graph/tensor.h"

// NumPy's .npy files.
namespace saccade::model {

// Reads an array of floats, integers or booleans, as numpy.save writes it on a little-endian
// machine, as real numbers. Throws UsageError, naming the file.
graph::Tensor read_npy(const std::filesystem::path& path);

// Writes the tensor's real numbers as float32.
void write_npy(const std::filesystem::path& path, const graph::Tensor& tensor);

}  // namespace saccade::model
