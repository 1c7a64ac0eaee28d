#include "sink/output_file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/log.h"

namespace saccade::sink {

OutputFile::OutputFile(const std::filesystem::path& path)
    : name_(path.empty() ? "standard output" : path.string()) {
  std::error_code folder_fault;
  if (path.has_parent_path()) {
    std::filesystem::create_directories(path.parent_path(), folder_fault);
  }
  descriptor_ = path.empty() ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                             : open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (descriptor_ < 0) {
    fail(folder_fault ? folder_fault.value() : errno);
  }
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) {
    ::close(descriptor_);
  }
}

void OutputFile::write(std::string_view lines) {
  std::size_t done = 0;
  while (done < lines.size()) {
    const ssize_t written = ::write(descriptor_, lines.data() + done, lines.size() - done);
    const int code = errno;
    if (written >= 0) {
      done += written;
    } else if (code == EAGAIN) {
      // Whoever shares the pipe with us has made it non-blocking.
      pollfd request{descriptor_, POLLOUT, 0};
      poll(&request, 1, -1);
    } else if (code != EINTR) {
      drop_partial_line(lines.substr(0, done));
      fail(code);
    }
  }
}

void OutputFile::close() {
  if (::close(std::exchange(descriptor_, -1)) != 0 && errno != EINTR) {
    fail(errno);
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

void OutputFile::fail(int code) const {
  throw Error(fmt::format("{}: cannot write: {}", name_, system_message(code)));
}

}  // namespace saccade::sink
