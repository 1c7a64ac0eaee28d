#pragma once

#include <cstdint>
#include <memory>

#include "video/libav/libav.h"

namespace saccade::video {

struct CustomIoFreer {
  // libav replaces the buffer as it likes, so only the context knows which one to free.
  void operator()(AVIOContext* context) const {
    av_freep(static_cast<void*>(&context->buffer));
    avio_context_free(&context);
  }
};

// Bytes that libav reads through functions of our own.
using CustomIo = std::unique_ptr<AVIOContext, CustomIoFreer>;

inline CustomIo make_custom_io(void* owner, int (*read)(void*, std::uint8_t*, int),
                               std::int64_t (*seek)(void*, std::int64_t, int) = nullptr) {
  constexpr int buffer_bytes = 1 << 16;
  std::unique_ptr<void, void (*)(void*)> buffer(allocated(av_malloc(buffer_bytes)), av_free);
  CustomIo context(allocated(avio_alloc_context(static_cast<std::uint8_t*>(buffer.get()),
                                                buffer_bytes, 0, owner, read, nullptr, seek)));
  context->buffer = static_cast<std::uint8_t*>(buffer.release());
  return context;
}

}  // namespace saccade::video
