#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "base/sha256.h"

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

 private:
  std::filesystem::path find(const std::string& location) const;

  std::filesystem::path model_;
  Sha256& digest_;
  std::uint64_t bytes_read_ = 0;
};

}  // namespace saccade::graph
