#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace saccade::model {

// A file of named tensors. Its errors are UsageErrors that start with the file's path.
class Safetensors {
 public:
  explicit Safetensors(std::filesystem::path path);

  // The values of an FP32 tensor, which must have this shape.
  std::vector<float> floats(const std::string& name, const std::vector<std::int64_t>& shape) const;

 private:
  struct Entry {
    std::string type;
    std::vector<std::int64_t> shape;
    std::size_t offset = 0;  // From the start of the file.
    std::size_t size = 0;
  };

  void read_header(std::size_t header_size);
  [[noreturn]] void fail(const std::string& cause) const;

  std::filesystem::path path_;
  std::string bytes_;
  std::map<std::string, Entry> entries_;
};

}  // namespace saccade::model
