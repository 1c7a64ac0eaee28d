#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <span>
#include <string>

#include "base/storage/file_stamp.h"
#include "server/http/descriptor.h"

namespace saccade::server {

// A private file that is whole at every moment, and yet takes a small change without being written
// again. The change goes into a spare copy, PATH.partial, and the two then trade names. Processes
// that share the file must take turns.
class TwinFile {
 public:
  struct Patch {
    std::size_t offset = 0;
    std::string bytes;  // They may reach past the end.
  };

  explicit TwinFile(std::filesystem::path path);

  const std::filesystem::path& path() const { return path_; }
  std::size_t size() const { return text_.size(); }

  // Whether the file is still the one that this wrote last.
  bool is_as_left() const { return current_ && current_->stamp == FileStamp(path_); }

  // Makes is_as_left() false, and size() zero.
  void forget();

  // After either, the change is on the disk. When one throws Error, the file is as it was.
  void replace(std::string text);
  void patch(std::span<const Patch> patches);  // Only while is_as_left().

 private:
  struct Copy {
    Descriptor file;  // While it is open, no other file can get its inode and pass for it.
    FileStamp stamp;
  };

  Descriptor write_spare();
  void promote(Descriptor spare);

  std::filesystem::path path_;
  std::filesystem::path spare_path_;
  std::filesystem::path passing_path_;  // The old copy's name while the two trade.
  std::string text_;
  std::optional<Copy> current_;
  std::optional<Copy> spare_;
};

// Throws Error, such as "PATH: cannot write: No space left on device".
[[noreturn]] void fail_to_write(const std::filesystem::path& path, int code);

}  // namespace saccade::server
