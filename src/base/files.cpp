#include "base/files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <random>
#include <system_error>
#include <utility>

#include "base/encoding/unicode.h"
#include "base/error.h"
#include "base/text.h"

namespace saccade {
namespace {

namespace fs = std::filesystem;

struct FileCloser {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

const char* variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : nullptr;
}

}  // namespace

std::string system_message(int code) {
  return std::generic_category().message(code);
}

std::string read_file(const fs::path& path, std::size_t limit) {
  const auto refuse = [&](const std::string& cause) {
    return UsageError(fmt::format("{}: {}", path.string(), cause));
  };
  const std::string too_long = "larger than the limit of " + format_bytes(limit);
  const std::unique_ptr<std::FILE, FileCloser> file(std::fopen(path.c_str(), "rbe"));
  if (!file) {
    throw refuse(system_message(errno));
  }
  std::string bytes;
  std::error_code not_regular;
  if (const std::uintmax_t size = fs::file_size(path, not_regular); !not_regular) {
    if (size > limit) {
      throw refuse(too_long);
    }
    bytes.reserve(size);
  }
  std::array<char, 1 << 16> block{};
  while (const std::size_t count = std::fread(block.data(), 1, block.size(), file.get())) {
    bytes.append(block.data(), count);
    if (bytes.size() > limit) {
      throw refuse(too_long);
    }
  }
  if (std::ferror(file.get()) != 0) {
    throw refuse(system_message(errno));
  }
  return bytes;
}

std::string read_text_file(const fs::path& path, std::size_t limit) {
  std::string text = read_file(path, limit);
  if (text.starts_with("\xEF\xBB\xBF")) {
    text.erase(0, 3);
  } else if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    std::optional<std::string> converted = utf16_to_utf8(text);
    if (!converted) {
      throw UsageError(fmt::format("{}: damaged UTF-16; save it as UTF-8", path.string()));
    }
    text = std::move(*converted);
  }
  if (text.find('\0') != std::string::npos) {
    throw UsageError(fmt::format("{}: not a text file; save it as UTF-8", path.string()));
  }
  return text;
}

AtomicFile::AtomicFile(fs::path path)
    : path_(std::move(path)),
      partial_path_(fmt::format("{}.{:08x}.partial", path_.string(), std::random_device()())) {
  std::error_code reported_by_open;
  fs::create_directories(path_.parent_path(), reported_by_open);
  descriptor_ = open(partial_path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor_ < 0) {
    if (reported_by_open && path_.has_parent_path()) {
      errno = reported_by_open.value();
    }
    fail();
  }
}

AtomicFile::~AtomicFile() {
  close(descriptor_);
  if (!partial_path_.empty()) {
    unlink(partial_path_.c_str());
  }
}

void AtomicFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno != EINTR) {
      fail();
    }
  }
}

void AtomicFile::commit() {
  if (fsync(descriptor_) != 0 || std::rename(partial_path_.c_str(), path_.c_str()) != 0) {
    fail();
  }
  partial_path_.clear();
}

void AtomicFile::fail() const {
  const std::string cause = system_message(errno);
  throw Error(fmt::format("{}: cannot write: {}", path_.string(), cause));
}

void write_file_atomically(const fs::path& path, std::string_view bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

bool write_at(int descriptor, std::size_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written =
        pwrite(descriptor, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (written >= 0) {
      bytes.remove_prefix(written);
      offset += written;
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

fs::path cache_folder() {
  if (const char* folder = variable("SACCADE_CACHE")) {
    return folder;
  }
  if (const char* folder = variable("XDG_CACHE_HOME")) {
    return fs::path(folder) / "saccade";
  }
  if (const char* home = variable("HOME")) {
    return fs::path(home) / ".cache" / "saccade";
  }
  throw UsageError("there is no folder for models and plans: set SACCADE_CACHE or HOME");
}

}  // namespace saccade
