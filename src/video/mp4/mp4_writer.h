#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string_view>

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

  static constexpr AVPixelFormat format = AV_PIX_FMT_YUV420P;

  // The size must be even. A frame rate of 0 is unknown. `cores` is this video's share of them.
  Mp4Writer(const std::filesystem::path& path, VideoSize size, double frame_rate, int cores,
            const Container& container);

  // A picture of the writer's size and format, in BT.709 with limited range.
  void write(AVFrame& picture, double seconds);

  // Without this a file that is not fragmented has no index, and does not play.
  void finish();

 private:
  void open_encoder(VideoSize size, int cores, bool fragmented);
  void open_file(const std::filesystem::path& path, const Container& container);
  void encode(const AVFrame* frame);

  AVRational frame_rate_;
  AvCodecContext encoder_;
  AvFile file_;
  std::unique_ptr<AVFormatContext, void (*)(AVFormatContext*)> muxer_;
  AvPacket packet_ = make_packet();
  std::int64_t last_pts_ = -1;
};

}  // namespace saccade::video
