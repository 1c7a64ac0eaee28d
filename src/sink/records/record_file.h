#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sink/options.h"
#include "sink/records/output_file.h"

namespace saccade::sink {

// Where a file or stdout sink's lines go. Starts each file with the opening, and rotates. A call
// that has thrown Error may be made again.
class RecordFile {
 public:
  enum class Start {
    replace,  // Once clear() is called. It deletes none of its own rotated parts.
    resume,   // Carries on the run that is in the file.
    append,   // Adds a run to the file, and makes a new file when that one is moved or deleted.
  };

  // Touches nothing yet. See OutputMode for `abandoned`.
  RecordFile(const SinkOptions& options, Start start, std::string opening,
             const std::atomic<bool>* abandoned = nullptr);

  // Makes the file if need be, and locks it.
  void open();

  // These two are for an open file that is to be replaced, together with its rotated parts.
  bool has_earlier_results() const;
  void clear();

  // Opens the file if need be. After a fault, `lines` holds those that are not there.
  void write_from(std::string_view& lines);

  // For the files that follow.
  void set_opening(std::string opening) { opening_ = std::move(opening); }

  void close();

 private:
  void notice_removal();
  bool rotates() const;
  std::vector<std::filesystem::path> earlier_parts() const;
  void prepare_to_add();
  void start_period();
  bool period_is_over() const;
  std::size_t length_that_fits(std::string_view lines) const;
  void rotate();
  void write_some(std::string_view& lines);

  SinkOptions options_;
  Start start_;
  OutputMode mode_;
  std::string opening_;
  std::optional<OutputFile> file_;
  std::filesystem::path last_part_;
  bool announced_ = false;          // This run has written an opening somewhere.
  bool needs_opening_ = true;       // Of the open file, as are the next two.
  std::uint64_t opening_size_ = 0;  // A file that is no larger holds no records.
  std::chrono::steady_clock::time_point period_end_;
  std::chrono::steady_clock::time_point next_look_;
};

}  // namespace saccade::sink
