#pragma once

#include <exception>
#include <memory>
#include <mutex>
#include <unordered_set>

#include "gpu/pool.h"
#include "video/libav/describe.h"

namespace saccade::video {

struct HostPicture {
  Layout layout;
  std::shared_ptr<Buffer> buffer;
};

// Lends a host pool's buffers to a software decoder, one buffer for all of a frame's planes. Safe
// on any thread. It must be owned by a shared_ptr, which each buffer on loan keeps alive.
class HostFrames : public std::enable_shared_from_this<HostFrames> {
 public:
  explicit HostFrames(std::shared_ptr<gpu::BufferPool> pool) : pool_(std::move(pool)) {}

  // Makes a context that is not yet open decode into the pool, where its codec and format allow.
  void serve(AVCodecContext& context);

  // The buffer that the frame was decoded into, or null when it lies elsewhere.
  std::shared_ptr<const Buffer> buffer_of(const AVFrame& frame) const;

  HostPicture allocate(AVPixelFormat format, int width, int height) const;

  // Throws what went wrong inside libav's callback, if anything has.
  void rethrow_failure() const;

 private:
  struct Loan;

  static int get_buffer(AVCodecContext* context, AVFrame* frame, int flags) noexcept;
  static void end_loan(void* loan, std::uint8_t* data) noexcept;
  void lend(AVCodecContext& context, AVFrame& frame);

  std::shared_ptr<gpu::BufferPool> pool_;
  mutable std::mutex mutex_;
  std::unordered_set<const void*> loans_;
  std::exception_ptr failure_;
};

}  // namespace saccade::video
