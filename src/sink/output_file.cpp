#include "sink/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <climits>
#include <thread>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/log.h"
#include "base/shutdown.h"

namespace saccade::sink {
namespace {

// A blocking open of a named pipe could not be interrupted.
int open_for_writing(const std::filesystem::path& path) {
  std::error_code absent;
  const bool is_pipe = std::filesystem::is_fifo(path, absent);
  const int flags = O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | (is_pipe ? O_NONBLOCK : 0);
  while (true) {
    const int descriptor = open(path.c_str(), flags, 0666);
    if (descriptor >= 0 || !is_pipe || errno != ENXIO) {
      return descriptor;
    }
    if (shutting_down()) {
      throw Error(fmt::format("{}: cannot write: nothing reads the pipe", path.string()));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

// As much as a pipe with room takes without blocking, in whole lines where they fit. Standard
// output cannot be made non-blocking instead, because other processes share that setting.
std::string_view first_piece(std::string_view lines) {
  const std::string_view piece = lines.substr(0, PIPE_BUF);
  const std::size_t last_end = piece.rfind('\n');
  return last_end == piece.npos ? piece : piece.substr(0, last_end + 1);
}

}  // namespace

OutputFile::OutputFile(const std::filesystem::path& path)
    : name_(path.empty() ? "standard output" : path.string()) {
  std::error_code folder_fault;
  if (path.has_parent_path()) {
    std::filesystem::create_directories(path.parent_path(), folder_fault);
  }
  descriptor_ = path.empty() ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0) : open_for_writing(path);
  if (descriptor_ < 0) {
    fail(system_message(folder_fault ? folder_fault.value() : errno));
  }
  struct stat status{};
  has_reader_ = fstat(descriptor_, &status) == 0 && !S_ISREG(status.st_mode);
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) {
    ::close(descriptor_);
  }
}

void OutputFile::write(std::string_view lines) {
  std::size_t done = 0;
  while (done < lines.size()) {
    if (has_reader_ && !wait_until_writable(descriptor_)) {
      fail("its reader has stalled, and the run was interrupted");
    }
    const std::string_view rest = lines.substr(done);
    const std::string_view piece = has_reader_ ? first_piece(rest) : rest;
    const ssize_t written = ::write(descriptor_, piece.data(), piece.size());
    const int code = errno;
    if (written >= 0) {
      done += written;
    } else if (code != EAGAIN && code != EINTR) {
      drop_partial_line(lines.substr(0, done));
      fail(system_message(code));
    }
  }
}

void OutputFile::close() {
  if (::close(std::exchange(descriptor_, -1)) != 0 && errno != EINTR) {
    fail(system_message(errno));
  }
}

void OutputFile::drop_partial_line(std::string_view written) const {
  const auto partial = static_cast<off_t>(written.size() - (written.rfind('\n') + 1));
  struct stat status{};
  const bool ends_with_ours = fstat(descriptor_, &status) == 0 && S_ISREG(status.st_mode) &&
                              lseek(descriptor_, 0, SEEK_CUR) == status.st_size;
  if (partial > 0 && ends_with_ours && ftruncate(descriptor_, status.st_size - partial) != 0) {
    log::warning("{}: its last line is incomplete", name_);
  }
}

void OutputFile::fail(std::string_view cause) const {
  throw Error(fmt::format("{}: cannot write: {}", name_, cause));
}

}  // namespace saccade::sink
