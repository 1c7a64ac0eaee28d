#include "server/api/twin_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace saccade::server {
namespace {

namespace fs = std::filesystem;

bool write_patches(const Descriptor& file, std::span<const TwinFile::Patch> patches) {
  return std::ranges::all_of(patches, [&](const TwinFile::Patch& patch) {
    return write_at(file.get(), patch.offset, patch.bytes);
  });
}

// A reader that still has it open, or a backup that has linked to it, must not see it change.
bool is_ours_alone(const Descriptor& file) {
  // A lease is refused while the file is open elsewhere. Its usual signal would end the process.
  fcntl(file.get(), F_SETSIG, SIGURG);
  const bool is_open_elsewhere = fcntl(file.get(), F_SETLEASE, F_WRLCK) != 0 && errno == EAGAIN;
  fcntl(file.get(), F_SETLEASE, F_UNLCK);
  struct stat status{};
  return !is_open_elsewhere && fstat(file.get(), &status) == 0 && status.st_nlink == 1;
}

}  // namespace

void fail_to_write(const fs::path& path, int code) {
  throw Error(fmt::format("{}: cannot write: {}", path.string(), system_message(code)));
}

TwinFile::TwinFile(fs::path path)
    : path_(std::move(path)),
      spare_path_(path_.string() + ".partial"),
      passing_path_(path_.string() + ".old") {}

void TwinFile::forget() {
  current_.reset();
  spare_.reset();
  text_.clear();
}

void TwinFile::replace(std::string text) {
  forget();
  text_ = std::move(text);
  unlink(passing_path_.c_str());
  promote(write_spare());
}

void TwinFile::patch(std::span<const Patch> patches) {
  Descriptor old = std::exchange(current_, std::nullopt).value().file;
  std::optional<Copy> spare = std::exchange(spare_, std::nullopt);
  for (const Patch& patch : patches) {
    text_.replace(patch.offset, patch.bytes.size(), patch.bytes);
  }
  const bool is_patched =
      spare && spare->stamp == FileStamp(spare_path_) && write_patches(spare->file, patches);
  Descriptor next = is_patched ? std::move(spare->file) : write_spare();
  const bool is_linked = link(path_.c_str(), passing_path_.c_str()) == 0;
  promote(std::move(next));
  // The old copy follows at once, so that a password that was removed is gone from both.
  if (is_linked && is_ours_alone(old) && write_patches(old, patches) &&
      std::rename(passing_path_.c_str(), spare_path_.c_str()) == 0) {
    spare_ = Copy{std::move(old), FileStamp(spare_path_)};
  } else {
    unlink(passing_path_.c_str());
  }
}

// Unlike an AtomicFile, others can never read it, and a kill leaves no pile of copies behind.
Descriptor TwinFile::write_spare() {
  unlink(spare_path_.c_str());
  Descriptor file(open(spare_path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file || !write_at(file.get(), 0, text_)) {
    const int code = errno;
    unlink(spare_path_.c_str());
    fail_to_write(path_, code);
  }
  return file;
}

void TwinFile::promote(Descriptor spare) {
  if (fsync(spare.get()) != 0 || std::rename(spare_path_.c_str(), path_.c_str()) != 0) {
    const int code = errno;
    unlink(spare_path_.c_str());
    unlink(passing_path_.c_str());
    fail_to_write(path_, code);
  }
  if (const Descriptor folder(open(path_.parent_path().c_str(), O_RDONLY | O_CLOEXEC)); folder) {
    fsync(folder.get());
  }
  current_ = Copy{std::move(spare), FileStamp(path_)};
}

}  // namespace saccade::server
