#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "sink/options.h"
#include "sink/output_file.h"

namespace saccade::sink {

// Where a file or stdout sink's lines go. Starts each file with the opening, and rotates. A call
// that has thrown Error may be made again.
class RecordFile {
 public:
  enum class Start {
    replace,
    resume,  // Carries on the run that is in the file.
    append,  // Adds a run to the file, and makes a new file when that one is moved or deleted.
  };

  // Touches nothing yet. See OutputMode for `abandoned`.
  RecordFile(const SinkOptions& options, Start start, std::string opening,
             const std::atomic<bool>* abandoned = nullptr);

  void open();

  // Opens the file if need be. After a fault, `lines` holds those that are not there.
  void write_from(std::string_view& lines);

  // For the files that follow.
  void set_opening(std::string opening) { opening_ = std::move(opening); }

  void close();

 private:
  void notice_removal();
  bool rotates() const;
  std::int64_t period_of(std::chrono::system_clock::time_point time) const;
  std::size_t length_that_fits(std::string_view lines) const;
  void rotate();
  void write_some(std::string_view& lines);

  std::filesystem::path path_;
  Rotation rotation_;
  bool csv_;
  Start start_;
  OutputMode mode_;
  std::string opening_;
  std::optional<OutputFile> file_;
  std::int64_t rotations_ = 0;
  bool announced_ = false;          // This run has written an opening somewhere.
  bool needs_opening_ = true;       // Of the open file, as are the next two.
  std::uint64_t opening_size_ = 0;  // A file that is no larger holds no records.
  std::int64_t period_ = 0;
  std::chrono::steady_clock::time_point next_look_;
};

}  // namespace saccade::sink
