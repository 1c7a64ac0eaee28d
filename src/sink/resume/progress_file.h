#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "sink/records/formatting_sink.h"
#include "sink/records/output_file.h"

namespace saccade::sink {

// Whether the sink's own records tell --resume which sources are finished.
bool tells_progress(const SinkOptions& options);

// A hidden file beside the output, or beside what it links to.
std::filesystem::path progress_path(const std::filesystem::path& output);

// For a run that will not keep it up.
void remove_progress_file(const std::filesystem::path& output);

// What the progress file beside an output vouches for.
struct Voucher {
  std::string run;                    // Its id. Empty without a progress file.
  bool rotates = false;               // Then all of the output's rotated parts are that run's.
  std::optional<std::uint64_t> size;  // Of the output, if the run got as far as closing it.
};

Voucher read_voucher(const std::filesystem::path& output);

// The run's id in a file's first `run` record or event, or nothing.
std::string first_run_id(const std::filesystem::path& file);

// Another hidden file says that --resume has been given the output, by the id of the run that began
// it. So it ceases to hold once the output is replaced. `run` is the id of the present run.
void mark_as_resumed(const std::filesystem::path& output, const std::string& run);
bool was_resumed(const std::filesystem::path& output);

// What --resume needs to know of an output that does not tell it: the `run` record, and for each
// source that has ended a `source` record with the number of its `records` in the output.
class ProgressFile {
 public:
  // Touches nothing yet. The origins may be null, and must outlive this.
  ProgressFile(const SinkOptions& options, const RunInfo& run, const Origins* origins);

  // Replaces the file, unless the run resumes.
  void open(bool resume);

  void count(const Record& record);
  void end(const SourceEnd& end);

  // For when the output has been given all that was counted.
  void flush();

  // For when the output has been closed.
  void close(std::uint64_t output_size);

 private:
  std::filesystem::path path_;
  const Origins* origins_;
  std::string opening_;
  std::optional<OutputFile> file_;
  std::map<std::size_t, std::int64_t> counts_;  // Of the open sources.
  std::string pending_;
};

}  // namespace saccade::sink
