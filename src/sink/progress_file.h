#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>

#include "sink/formatting_sink.h"
#include "sink/output_file.h"

namespace saccade::sink {

// Whether the sink's own records tell --resume which sources are finished.
bool tells_progress(const SinkOptions& options);

// A hidden file beside the output, or beside what it links to.
std::filesystem::path progress_path(const std::filesystem::path& output);

// For a run that will not keep it up.
void remove_progress_file(const std::filesystem::path& output);

// What --resume needs to know of an output that does not tell it: the `run` record, and for each
// finished source a `source` record with the number of its `records` in the output.
class ProgressFile {
 public:
  ProgressFile(const std::filesystem::path& output, const RunInfo& run, bool resume);

  void count(const Record& record);
  void end(const SourceEnd& end);

  // For when the output has been given all that was counted.
  void flush();

 private:
  OutputFile file_;
  std::map<std::size_t, std::int64_t> counts_;  // Of the open sources.
  std::string pending_;
};

}  // namespace saccade::sink
