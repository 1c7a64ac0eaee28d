#pragma once

#include <functional>
#include <memory>

#include "video/file/reader.h"
#include "video/libav/video_stream.h"

namespace saccade::video {

class HttpBody;

enum class Delivery {
  live,
  segments,   // Live, but seconds of video come at once.
  recording,  // It ends, and can be read at any speed.
};

// One connection to a camera, or one pass through a file. Every fault is a CameraError.
class CameraInput {
 public:
  virtual ~CameraInput() = default;

  // Null at the end of a recording or a download. The packet is valid until the next call. It is
  // flagged as corrupt if any of it, or of the packets just before it, may have been lost.
  virtual AVPacket* read() = 0;

  // After the first packet.
  virtual const VideoStream& stream() const = 0;

  virtual Delivery delivery() const = 0;

  // Live video was held up at the start, and what comes now may wait for the model.
  virtual bool is_catching_up() const { return false; }

  // For a file: whether some of it could not be read.
  virtual bool met_damage() const { return false; }
};

// Both heed `options.interrupted`. The first connects through libav, unless the answer has a body.
// The second reads the body of a recording, if it is given one.
std::unique_ptr<CameraInput> open_network_input(const ReaderOptions& options, HttpAnswer answer);
std::unique_ptr<CameraInput> open_file_input(const ReaderOptions& options,
                                             std::shared_ptr<HttpBody> body = nullptr);

}  // namespace saccade::video
