#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string_view>

#include "video/image/scaler.h"
#include "video/libav/libav.h"

namespace saccade::video {

// Null when this FFmpeg has no software encoder for H.264.
const AVCodec* find_h264_encoder();

struct VideoSize {
  int width = 0;
  int height = 0;
};

// The size made even and, where it must be, scaled down to what browsers play: at most 4096 pixels
// a side, and the area of H.264's level 5.2.
VideoSize playable_size(int width, int height);

// Writes H.264 in an MP4 that a browser plays. Every fault is an Error.
class Mp4Writer {
 public:
  struct Container {
    std::string_view minor_version;  // Four bytes, for the `ftyp` box.
    bool fragmented = false;         // All but the last second plays without finish().
  };

  // The size must be even. A frame rate of 0 is unknown.
  Mp4Writer(const std::filesystem::path& path, int width, int height, double frame_rate,
            const Container& container);

  // An RGB picture of the writer's size.
  void write(const Layout& picture, double seconds);

  // Without this a file that is not fragmented has no index, and does not play.
  void finish();

 private:
  void open_encoder(int width, int height, bool fragmented);
  void open_file(const std::filesystem::path& path, const Container& container);
  void encode(const AVFrame* frame);

  AVRational frame_rate_;
  AvCodecContext encoder_;
  AvFile file_;
  std::unique_ptr<AVFormatContext, void (*)(AVFormatContext*)> muxer_;
  AvFrame frame_;
  AvPacket packet_ = make_packet();
  Scaler scaler_{Scaler::Quality::quick};
  std::int64_t last_pts_ = -1;
};

}  // namespace saccade::video
