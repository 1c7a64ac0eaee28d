#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

namespace saccade {

// Throws UsageError, naming the file, when it cannot be read or is longer than the limit.
std::string read_file(const std::filesystem::path& path, std::size_t limit);

// As read_file, for text that a person saved. Drops a byte order mark, turns UTF-16 into UTF-8, and
// refuses binary data.
std::string read_text_file(const std::filesystem::path& path, std::size_t limit);

// A file that appears at its path whole, on commit(), or not at all. Makes the folders above it.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path path);
  ~AtomicFile();
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  void write(std::string_view bytes);
  void commit();

 private:
  [[noreturn]] void fail() const;

  std::filesystem::path path_;
  std::string partial_path_;
  int descriptor_ = -1;
};

void write_file_atomically(const std::filesystem::path& path, std::string_view bytes);

// Writes all of the bytes to an open file, or returns false with the cause in errno.
bool write_at(int descriptor, std::size_t offset, std::string_view bytes);

// Where models and plans are kept: $SACCADE_CACHE, $XDG_CACHE_HOME/saccade or ~/.cache/saccade.
std::filesystem::path cache_folder();

// The text for an errno value. Unlike strerror, it is safe on any thread.
std::string system_message(int code);

}  // namespace saccade
