#pragma once

#include <memory>
#include <string>

#include "base/error.h"
#include "gpu/pool.h"
#include "result/frame.h"
#include "video/libav/libav.h"
#include "video/libav/video_stream.h"

namespace saccade::video {

// Packets in, frames out. Receive until there is nothing before sending the next packet.
class Decoder {
 public:
  virtual ~Decoder() = default;

  // Null says that the stream has ended, and lets the last frames out.
  virtual void send(AVPacket* packet) = 0;

  // Null when more input is needed. The frame is valid until the next call of any kind.
  virtual const AVFrame* receive() = 0;

  // The picture and buffer of the frame just received. A frame that is not kept costs no copy.
  virtual Frame keep() = 0;

  // Whether any data so far could not be decoded. Decoding carries on past it.
  virtual bool met_damage() const = 0;

  // Rises whenever a packet or a frame turns out to be damaged.
  virtual std::int64_t damage_count() const { return met_damage() ? 1 : 0; }

  // Why the last damaged packet could not be decoded, where the decoder can tell.
  virtual std::string last_fault() const { return {}; }

  // Lets go of the stream and its frames, to wait for restart(). False when it cannot take another.
  virtual bool rest() { return false; }

  // After rest(): goes on with a stream that has the same codec parameters.
  virtual void restart(const VideoStream& /*stream*/) {}
};

// The card cannot go on with this stream, though another decoder may. The decoder that throws it
// is of no further use.
class CardRefusal : public Error {
 public:
  using Error::Error;
};

// The stream now holds on to more frames than it did when the decoder was made.
class OutOfSurfaces : public CardRefusal {
 public:
  using CardRefusal::CardRefusal;
};

enum class Surfaces { as_stated, most };

std::unique_ptr<Decoder> make_cpu_decoder(const VideoStream& stream,
                                          std::shared_ptr<gpu::BufferPool> host_pool, int threads);

// For a picture file in any format but JPEG. It is read as photo tools read it.
std::unique_ptr<Decoder> make_picture_decoder(const VideoStream& stream,
                                              std::shared_ptr<gpu::BufferPool> host_pool);

// On the pool's card. This, send() and receive() throw CardRefusal.
std::unique_ptr<Decoder> make_cuda_decoder(const VideoStream& stream,
                                           std::shared_ptr<gpu::BufferPool> device_pool,
                                           Surfaces surfaces);

}  // namespace saccade::video
