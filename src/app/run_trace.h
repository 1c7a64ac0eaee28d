#pragma once

#include <filesystem>
#include <optional>

#include "base/recorder.h"
#include "sink/output_file.h"

namespace saccade::app {

// The file of `--trace`. As with a sink, a fault is logged at once and the run goes on.
class TraceFile {
 public:
  explicit TraceFile(std::filesystem::path path);

  // Whether all went well.
  bool write(const Timeline& timeline);

 private:
  std::filesystem::path path_;
  std::optional<sink::OutputFile> file_;
};

}  // namespace saccade::app
