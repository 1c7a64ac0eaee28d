#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>

#include "base/error.h"
#include "gpu/device.h"
#include "gpu/pool.h"
#include "result/frame.h"
#include "video/camera/camera_options.h"
#include "video/split/capacity_limits.h"

namespace saccade::video {

enum class DecoderChoice { automatic, gpu, cpu, both };

class PacketFeed;
class DecoderCache;
std::shared_ptr<DecoderCache> make_decoder_cache();
class DecodeShare;
std::shared_ptr<DecodeShare> make_decode_share();
class JpegBatcher;
struct HttpAnswer;

// What all the readers of one pipeline share.
struct DecodeResources {
  DecoderChoice decoder = DecoderChoice::automatic;
  std::optional<gpu::Device> device;  // Nothing when the pipeline runs on the CPU.
  std::shared_ptr<gpu::BufferPool> host_pool;
  std::shared_ptr<gpu::BufferPool> device_pool;                // Null without a device.
  int cpu_threads = 1;                                         // For each software decoder.
  std::shared_ptr<DecoderCache> cache = make_decoder_cache();  // Finished NVDEC decoders.
  std::shared_ptr<DecodeShare> share = make_decode_share();    // Between cameras, when they lag.
  std::shared_ptr<DecodeCapacity> capacity = make_decode_capacity();
  std::shared_ptr<JpegBatcher> jpegs;  // Null leaves JPEGs to the CPU.
};

struct ReaderOptions {
  std::string name;  // For messages.
  std::string url;   // A file's path, or a URL.
  double fps = 0;    // Give at most this many frames for each second of video. 0 gives all.
  // Give only the frames with start <= pts < end. They keep their numbers and their `pts`.
  double start = 0;
  double end = std::numeric_limits<double>::infinity();
  // Polled while libav waits for input. Once it returns true, the reader ends as at the file's end.
  std::function<bool()> interrupted;
  CameraOptions camera;
  std::shared_ptr<PacketFeed> packets;  // Gets every video packet, unless it is null.
  std::shared_ptr<HttpAnswer> answer;   // From a LiveStream, for a camera's first connection.
};

// The file's own data is at fault: it is cut short, or a part that is needed is garbled.
class DamagedFile : public Error {
 public:
  using Error::Error;
};

// Demuxes and decodes one source, on the calling thread.
class Reader {
 public:
  virtual ~Reader() = default;

  // Nothing at the end. A fault is an Error that holds the cause but not the source's name; it is
  // thrown after every frame that could be decoded has been given.
  virtual std::optional<Frame> next() = 0;

  // The share of the input that has been read, where its length is known.
  virtual std::optional<double> progress() const = 0;

  // Frames a second as the source states them, or 0.
  virtual double frame_rate() const = 0;

  // When its first frame was filmed, where its metadata says so.
  virtual std::optional<WallTime> recorded_at() const { return std::nullopt; }

  // Frames left out so far by `fps` or `keyframes_only`.
  virtual std::int64_t skipped() const { return 0; }

  // Whether any data so far could not be decoded, and was passed over.
  virtual bool met_damage() const { return false; }

  // True where it already knows that the frame just given was the last.
  virtual bool has_ended() const { return false; }
};

// Throws Error, as Reader::next does, or LiveStream.
std::unique_ptr<Reader> open_reader(const ReaderOptions& options, const DecodeResources& resources);

// Why this card's decoders cannot be used at all, or nothing when they can. It asks the driver.
std::optional<std::string> nvdec_problem(const gpu::Device& device);

}  // namespace saccade::video
