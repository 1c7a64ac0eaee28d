#include "video/file/pipe_input.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/error.h"
#include "base/files.h"
#include "video/file/standard_input.h"

extern "C" {
#include <libavutil/intreadwrite.h>
}

namespace saccade::video {
namespace {

constexpr int poll_milliseconds = 50;
constexpr const char* empty_cause = "the stream is empty";
constexpr const char* late_index_cause =
    "this MP4 has its index (moov atom) at its end, so it cannot be read from a pipe; name the "
    "file itself, or send MPEG-TS, Matroska, or an MP4 made with -movflags faststart";

}  // namespace

PipeInput::PipeInput(const std::string& path, AVIOInterruptCB interrupt)
    : interrupt_(interrupt),
      context_(make_custom_io(this, [](void* self, std::uint8_t* bytes, int size) {
        return static_cast<PipeInput*>(self)->read(bytes, size);
      })) {
  // Standard input cannot be opened again when it is a socket, or another user's pipe.
  descriptor_ = path == standard_input_path
                    ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                    : open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
  if (descriptor_ < 0) {
    throw Error("cannot open the file: " + system_message(errno));
  }
}

PipeInput::~PipeInput() {
  close(descriptor_);
}

// Waits before it reads: standard input blocks, and a named pipe reads as ended before its writer
// comes.
int PipeInput::read(std::uint8_t* bytes, int size) noexcept {
  while (fault_ == nullptr && interrupt_.callback(interrupt_.opaque) == 0) {
    if (pollfd request{descriptor_, POLLIN, 0}; poll(&request, 1, poll_milliseconds) <= 0) {
      continue;
    }
    const ssize_t count = ::read(descriptor_, bytes, size);
    if (count > 0) {
      follow_boxes({reinterpret_cast<const char*>(bytes), static_cast<std::size_t>(count)});
      position_ += count;
      return fault_ == nullptr ? static_cast<int>(count) : AVERROR(ESPIPE);
    }
    if (count == 0) {
      fault_ = position_ == 0 ? empty_cause : nullptr;
      return AVERROR_EOF;
    }
    if (errno != EAGAIN && errno != EINTR) {
      return AVERROR(errno);
    }
  }
  return fault_ == nullptr ? AVERROR_EXIT : AVERROR(ESPIPE);
}

// libav would read on to the index, however far that is, and only then find the frames gone.
void PipeInput::follow_boxes(std::string_view bytes) noexcept {
  constexpr std::array<std::string_view, 5> before_index{"ftyp", "free", "skip", "wide", "uuid"};
  for (std::uint64_t at = position_; next_box_;) {
    at = std::max(at, *next_box_);
    if (at >= position_ + bytes.size()) {
      return;
    }
    box_header_[at - *next_box_] = bytes[at - position_];
    if (++at - *next_box_ < box_header_.size()) {
      continue;
    }
    const std::uint32_t size = AV_RB32(box_header_.data());
    const std::string_view type(&box_header_[4], 4);
    fault_ = type == "mdat" ? late_index_cause : nullptr;
    const bool goes_on = size >= box_header_.size() && std::ranges::count(before_index, type) > 0;
    next_box_ = goes_on ? std::optional(*next_box_ + size) : std::nullopt;
  }
}

}  // namespace saccade::video
