#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "base/encoding/sha256.h"
#include "graph/onnx/weight_stamps.h"

namespace saccade::graph {

// Where an ONNX file says that a tensor's bytes are.
struct ExternalData {
  std::string location;
  std::uint64_t offset = 0;
  std::uint64_t length = 0;
};

// The files of weights beside an ONNX file. It reads nothing outside that file's folder.
class WeightFiles {
 public:
  // All that is read is added to `digest`.
  WeightFiles(std::filesystem::path model, Sha256& digest);

  // Throws UsageError.
  std::string read(const ExternalData& data);

  const WeightStamps& stamps() const { return stamps_; }

 private:
  std::filesystem::path model_;
  Sha256& digest_;
  std::uint64_t bytes_read_ = 0;
  WeightStamps stamps_;
};

}  // namespace saccade::graph
