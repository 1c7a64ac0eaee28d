#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "base/error.h"

namespace saccade::sink {

class WriteError : public Error {
 public:
  WriteError(const std::string& message, int code) : Error(message), code_(code) {}

  // An errno value, or 0.
  int code() const { return code_; }

 private:
  int code_;
};

// The file that writing to this path would reach, whether it exists or not.
std::filesystem::path resolved_path(const std::filesystem::path& path);

// Whether the path leads to a plain file that is not empty.
bool has_content(const std::filesystem::path& path);

struct OutputMode {
  bool append = false;
  std::string_view line_end = "\n";
  // When it is given, a wait for a reader ends once this is set, and not because of a shutdown.
  const std::atomic<bool>* abandoned = nullptr;
  bool shared = false;  // With other processes that append and share.
};

// A file of lines, or standard output, without a buffer. Every fault is a WriteError that names it.
class OutputFile {
 public:
  // Empties the file unless it appends, and makes the folders above it. An empty path is standard
  // output. Waits for a named pipe to get a reader, unless the process is shutting down. The
  // code is EWOULDBLOCK when another process has the file.
  explicit OutputFile(const std::filesystem::path& path, const OutputMode& mode = {});
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  // Waits for a slow reader, but only briefly once the process is shutting down. When the disk
  // fills, the file is left ending in a whole line.
  void write(std::string_view lines) { write_from(lines); }

  // The same, but after a fault `lines` holds those that are not there.
  void write_from(std::string_view& lines);

  // Empties a plain file.
  void clear();

  // Some file systems report a failed write only here.
  void close();

  bool is_regular() const { return !has_reader_; }
  std::uint64_t size() const;

  // Whether no other process had the file when it was opened.
  bool is_alone() const { return is_alone_; }

  // False once the file has been moved or deleted.
  bool is_at(const std::filesystem::path& path) const;

 private:
  int open_path(const std::filesystem::path& path) const;
  bool lock();
  bool wait_for_room() const;
  std::size_t keep_whole_lines(std::string_view written) const;
  [[noreturn]] void fail(int code) const;
  [[noreturn]] void fail(std::string_view cause, int code = 0) const;

  std::string name_;
  OutputMode mode_;
  int descriptor_ = -1;
  bool has_reader_ = false;  // As a pipe, a socket or a terminal has.
  bool is_alone_ = true;
};

}  // namespace saccade::sink
