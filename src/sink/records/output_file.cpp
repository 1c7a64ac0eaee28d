#include "sink/records/output_file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <climits>
#include <thread>
#include <utility>

#include "base/files.h"
#include "base/log.h"
#include "base/threads/shutdown.h"

namespace saccade::sink {
namespace {

constexpr std::chrono::milliseconds poll_interval(20);

// As much as a pipe with room takes without blocking, in whole lines where they fit. Standard
// output cannot be made non-blocking instead, because other processes share that setting.
std::string_view first_piece(std::string_view lines) {
  const std::string_view piece = lines.substr(0, PIPE_BUF);
  const std::size_t last_end = piece.rfind('\n');
  return last_end == piece.npos ? piece : piece.substr(0, last_end + 1);
}

}  // namespace

// Opening a dangling link makes its target, and "missing/../a" names a file once its folder is
// made.
std::filesystem::path resolved_path(const std::filesystem::path& path) {
  namespace fs = std::filesystem;
  constexpr int max_links = 40;
  std::error_code fault;
  fs::path target = fs::absolute(path, fault);
  for (int count = 0; count < max_links && fs::is_symlink(target, fault); ++count) {
    target = target.parent_path() / fs::read_symlink(target, fault);
  }
  const fs::path resolved = fs::weakly_canonical(target, fault);
  return fault ? target.lexically_normal() : resolved;
}

bool has_content(const std::filesystem::path& path) {
  std::error_code not_plain;
  const std::uintmax_t size = std::filesystem::file_size(resolved_path(path), not_plain);
  return !not_plain && size > 0;
}

OutputFile::OutputFile(const std::filesystem::path& path, const OutputMode& mode)
    : name_(path.empty() ? "standard output" : path.string()), mode_(mode) {
  std::error_code folder_fault;
  if (path.has_parent_path()) {
    std::filesystem::create_directories(path.parent_path(), folder_fault);
  }
  descriptor_ = path.empty() ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0) : open_path(path);
  if (descriptor_ < 0) {
    fail(folder_fault ? folder_fault.value() : errno);
  }
  struct stat status{};
  has_reader_ = fstat(descriptor_, &status) == 0 && !S_ISREG(status.st_mode);
  if (!path.empty() && !has_reader_) {
    const bool in_use = !lock();
    if (in_use || (!mode_.append && ftruncate(descriptor_, 0) != 0)) {
      const int code = in_use ? EWOULDBLOCK : errno;
      ::close(descriptor_);
      fail(in_use ? "another run is still writing it" : system_message(code), code);
    }
  }
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) {
    ::close(descriptor_);
  }
}

void OutputFile::write_from(std::string_view& lines) {
  std::size_t done = 0;
  while (done < lines.size()) {
    if (has_reader_ && !wait_for_room()) {
      lines.remove_prefix(keep_whole_lines(lines.substr(0, done)));
      fail("its reader has stalled, and the run was interrupted");
    }
    const std::string_view rest = lines.substr(done);
    const std::string_view piece = has_reader_ ? first_piece(rest) : rest;
    const ssize_t written = ::write(descriptor_, piece.data(), piece.size());
    const int code = errno;
    if (written >= 0) {
      done += written;
    } else if (code != EAGAIN && code != EINTR) {
      lines.remove_prefix(keep_whole_lines(lines.substr(0, done)));
      fail(code);
    }
  }
  lines.remove_prefix(done);
}

void OutputFile::clear() {
  if (!has_reader_ && ftruncate(descriptor_, 0) != 0) {
    fail(errno);
  }
}

void OutputFile::close() {
  if (::close(std::exchange(descriptor_, -1)) != 0 && errno != EINTR) {
    fail(errno);
  }
}

std::uint64_t OutputFile::size() const {
  struct stat status{};
  return !has_reader_ && fstat(descriptor_, &status) == 0 ? status.st_size : 0;
}

bool OutputFile::is_at(const std::filesystem::path& path) const {
  struct stat ours{};
  struct stat there{};
  return fstat(descriptor_, &ours) == 0 && stat(path.c_str(), &there) == 0 &&
         ours.st_dev == there.st_dev && ours.st_ino == there.st_ino;
}

// A blocking open of a named pipe could not be interrupted.
int OutputFile::open_path(const std::filesystem::path& path) const {
  std::error_code absent;
  const bool is_pipe = std::filesystem::is_fifo(path, absent);
  const int flags =
      O_WRONLY | O_CREAT | O_CLOEXEC | (mode_.append ? O_APPEND : 0) | (is_pipe ? O_NONBLOCK : 0);
  while (true) {
    const int descriptor = open(path.c_str(), flags, 0666);
    if (descriptor >= 0 || !is_pipe || errno != ENXIO) {
      return descriptor;
    }
    if (mode_.abandoned != nullptr ? mode_.abandoned->load() : shutting_down()) {
      fail("nothing reads the pipe");
    }
    std::this_thread::sleep_for(poll_interval);
  }
}

// A file system without locks refuses nobody.
bool OutputFile::lock() {
  const auto take = [this](int kind) {
    return flock(descriptor_, kind | LOCK_NB) == 0 || errno != EWOULDBLOCK;
  };
  is_alone_ = take(LOCK_EX);
  return mode_.shared ? take(LOCK_SH) : is_alone_;
}

bool OutputFile::wait_for_room() const {
  if (mode_.abandoned == nullptr) {
    return wait_until_writable(descriptor_);
  }
  while (!*mode_.abandoned) {
    pollfd request{descriptor_, POLLOUT, 0};
    if (poll(&request, 1, poll_interval.count()) > 0) {
      return true;
    }
  }
  return false;
}

// Takes a part of a line off the end of the file, and returns the length of the rest.
std::size_t OutputFile::keep_whole_lines(std::string_view written) const {
  const std::size_t last_end = written.rfind(mode_.line_end);
  const std::size_t whole = last_end == written.npos ? 0 : last_end + mode_.line_end.size();
  const auto partial = static_cast<off_t>(written.size() - whole);
  const auto end = static_cast<off_t>(size());
  if (partial > 0 && !has_reader_ && lseek(descriptor_, 0, SEEK_CUR) == end &&
      (ftruncate(descriptor_, end - partial) != 0 || lseek(descriptor_, 0, SEEK_END) < 0)) {
    log::warning("{}: its last line is incomplete", name_);
  }
  return whole;
}

void OutputFile::fail(int code) const {
  fail(system_message(code), code);
}

void OutputFile::fail(std::string_view cause, int code) const {
  throw WriteError(fmt::format("{}: cannot write: {}", name_, cause), code);
}

}  // namespace saccade::sink
