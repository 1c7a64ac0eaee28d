#pragma once

#include <filesystem>
#include <memory>

#include "sink/options.h"
#include "sink/records/records.h"
#include "sink/resume/origins.h"
#include "sink/sink.h"

namespace saccade::sink {

struct SinkContext {
  RunInfo run;
  std::filesystem::path state_folder;  // For spools. It may not exist yet.
  // The run has cameras, or may get them: a fault is to be outlasted, and a file is added to.
  bool daemon = false;
  bool resume = false;               // As a Resumption has left the file.
  std::shared_ptr<Origins> origins;  // Null unless it is a run of files.
  bool must_open = false;            // In a daemon too, a file that cannot be opened is an Error.
};

// Throws Error.
std::unique_ptr<Sink> make_sink(const SinkOptions& options, const SinkContext& context);

}  // namespace saccade::sink
