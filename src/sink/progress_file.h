#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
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
// source that has ended a `source` record with the number of its `records` in the output.
class ProgressFile {
 public:
  // Touches nothing yet. The origins may be null, and must outlive this.
  ProgressFile(const std::filesystem::path& output, const RunInfo& run, const Origins* origins);

  // Replaces the file, unless the run resumes.
  void open(bool resume);

  void count(const Record& record);
  void end(const SourceEnd& end);

  // For when the output has been given all that was counted.
  void flush();

 private:
  std::filesystem::path path_;
  const Origins* origins_;
  std::string opening_;
  std::optional<OutputFile> file_;
  std::map<std::size_t, std::int64_t> counts_;  // Of the open sources.
  std::string pending_;
};

}  // namespace saccade::sink
