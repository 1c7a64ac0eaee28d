#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

namespace saccade::sink {

// A file of lines, or standard output, without a buffer. Every fault is an Error that names it.
class OutputFile {
 public:
  // Empties the file, and makes the folders above it. An empty path is standard output. Waits for
  // a named pipe to get a reader, unless the process is shutting down.
  explicit OutputFile(const std::filesystem::path& path);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  // Waits for a slow reader, but only briefly once the process is shutting down. When the disk
  // fills, the file is left ending in a whole line.
  void write(std::string_view lines);

  // Some file systems report a failed write only here.
  void close();

 private:
  void drop_partial_line(std::string_view written) const;
  [[noreturn]] void fail(std::string_view cause) const;

  std::string name_;
  int descriptor_ = -1;
  bool has_reader_ = false;  // As a pipe, a socket or a terminal has.
};

}  // namespace saccade::sink
