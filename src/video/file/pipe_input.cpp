#include "video/file/pipe_input.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.h"
#include "base/files.h"

namespace saccade::video {
namespace {

constexpr int buffer_bytes = 1 << 16;
constexpr int poll_milliseconds = 50;

// libav replaces the buffer as it likes, so only the context knows which one to free.
void free_context(AVIOContext* context) {
  av_freep(static_cast<void*>(&context->buffer));
  avio_context_free(&context);
}

}  // namespace

PipeInput::PipeInput(const std::string& path, AVIOInterruptCB interrupt)
    : interrupt_(interrupt), context_(nullptr, free_context) {
  const auto read_packet = [](void* self, std::uint8_t* bytes, int size) {
    return static_cast<PipeInput*>(self)->read(bytes, size);
  };
  std::unique_ptr<void, void (*)(void*)> buffer(allocated(av_malloc(buffer_bytes)), av_free);
  context_.reset(
      allocated(avio_alloc_context(static_cast<std::uint8_t*>(buffer.get()), buffer_bytes, 0, this,
                                   read_packet, nullptr, nullptr)));
  context_->buffer = static_cast<std::uint8_t*>(buffer.release());
  descriptor_ = open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
  if (descriptor_ < 0) {
    throw Error("cannot open the file: " + system_message(errno));
  }
}

PipeInput::~PipeInput() {
  close(descriptor_);
}

int PipeInput::read(std::uint8_t* bytes, int size) noexcept {
  while (interrupt_.callback(interrupt_.opaque) == 0) {
    const ssize_t count = ::read(descriptor_, bytes, size);
    if (count > 0) {
      met_writer_ = true;
      return static_cast<int>(count);
    }
    if (count < 0 && errno != EAGAIN && errno != EINTR) {
      return AVERROR(errno);
    }
    // A named pipe also reads as ended before its writer comes, but only wakes poll afterwards.
    if (count == 0 && met_writer_) {
      return AVERROR_EOF;
    }
    pollfd request{descriptor_, POLLIN, 0};
    met_writer_ = poll(&request, 1, poll_milliseconds) > 0 || met_writer_;
  }
  return AVERROR_EXIT;
}

}  // namespace saccade::video
