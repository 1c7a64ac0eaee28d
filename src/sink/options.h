#pragma once

#include <filesystem>

namespace saccade::sink {

// One entry of the config's `sinks`.
struct SinkOptions {
  enum class Type { standard_output, file };

  Type type = Type::standard_output;
  std::filesystem::path path;  // Empty for standard output.

  friend bool operator==(const SinkOptions&, const SinkOptions&) = default;
};

}  // namespace saccade::sink
