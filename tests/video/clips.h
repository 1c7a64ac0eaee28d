#pragma once

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <memory>
#include <string>
#include <vector>

#include "base/error.h"
#include "video/file/reader.h"
#include "video/libav/libav.h"

// Makes the tests' input with libav, and reads it back.
namespace saccade::video {

struct Clip {
  std::string encoder = "mpeg4";
  AVPixelFormat format = AV_PIX_FMT_YUV420P;
  int width = 160;
  int height = 96;
  int frames = 30;
  int keyframe_interval = 10;
  int b_frames = 0;
  std::string x264_options;
  std::string x265_options;
  int first_pts = 0;  // In MP4, an edit list cuts the frames before 0.
};

inline bool has_encoder(const char* name) {
  return avcodec_find_encoder_by_name(name) != nullptr;
}

// Smooth slopes that differ in each component and each frame, on a scale of 255.
inline int pattern(int component, int x, int y, int frame) {
  const int phase = (x * (1 + component) / 2 + y + frame * 7 + component * 60) % 360;
  return 36 + (phase < 180 ? phase : 360 - phase);
}

inline void paint(AVFrame& frame, int number) {
  const AVPixFmtDescriptor& format = *av_pix_fmt_desc_get(static_cast<AVPixelFormat>(frame.format));
  std::vector<std::uint16_t> row(frame.width);
  for (int plane = 0; plane < AV_NUM_DATA_POINTERS && frame.buf[plane] != nullptr; ++plane) {
    std::fill_n(frame.buf[plane]->data, frame.buf[plane]->size, 0);
  }
  for (int component = 0; component < format.nb_components; ++component) {
    const bool chroma = component == 1 || component == 2;
    const int columns = AV_CEIL_RSHIFT(frame.width, chroma ? format.log2_chroma_w : 0);
    const int rows = AV_CEIL_RSHIFT(frame.height, chroma ? format.log2_chroma_h : 0);
    for (int y = 0; y < rows; ++y) {
      for (int x = 0; x < columns; ++x) {
        row[x] = pattern(component, x, y, number) << (format.comp[component].depth - 8);
      }
      av_write_image_line(row.data(), frame.data, frame.linesize, &format, 0, y, component,
                          columns);
    }
  }
}

inline AvCodecContext open_encoder(const Clip& clip, bool global_header) {
  const AVCodec* codec = avcodec_find_encoder_by_name(clip.encoder.c_str());
  AvCodecContext encoder(allocated(avcodec_alloc_context3(codec)));
  encoder->width = clip.width;
  encoder->height = clip.height;
  encoder->pix_fmt = clip.format;
  encoder->time_base = {1, 25};
  encoder->framerate = {25, 1};
  encoder->gop_size = clip.keyframe_interval;
  encoder->max_b_frames = clip.b_frames;
  encoder->qmax = clip.encoder == "libx264" ? 20 : clip.encoder == "libvpx-vp9" ? 40 : 3;
  encoder->flags |= global_header ? AV_CODEC_FLAG_GLOBAL_HEADER : 0;
  AvOptions options;
  options.set("x264-params", clip.x264_options.c_str());
  options.set("x265-params",
              ("log-level=none:pools=none:frame-threads=1:" + clip.x265_options).c_str());
  check_libav(avcodec_open2(encoder.get(), codec, options.address()), "open " + clip.encoder);
  return encoder;
}

// At 25 frames a second. The extension picks the container.
inline std::filesystem::path write_clip(const std::filesystem::path& path, const Clip& clip = {}) {
  route_libav_log();
  const std::string url = file_url(path);
  AVFormatContext* muxer = nullptr;
  check_libav(avformat_alloc_output_context2(&muxer, nullptr, nullptr, url.c_str()),
              "find a muxer");
  const std::unique_ptr<AVFormatContext, void (*)(AVFormatContext*)> owner(muxer,
                                                                           avformat_free_context);
  const AvCodecContext encoder =
      open_encoder(clip, (muxer->oformat->flags & AVFMT_GLOBALHEADER) != 0);
  AVStream& stream = *allocated(avformat_new_stream(muxer, nullptr));
  stream.time_base = encoder->time_base;
  check_libav(avcodec_parameters_from_context(stream.codecpar, encoder.get()), "add a stream");
  if ((muxer->oformat->flags & AVFMT_NOFILE) == 0) {
    check_libav(avio_open(&muxer->pb, url.c_str(), AVIO_FLAG_WRITE), "create a clip");
  }
  const AvFile file(muxer->pb);
  AvOptions options;
  options.set("movflags", "+faststart");
  check_libav(avformat_write_header(muxer, options.address()), "write a header");

  const AvPacket packet = make_packet();
  for (int number = 0; number <= clip.frames; ++number) {
    const AvFrame frame = make_frame(clip.format, clip.width, clip.height);
    paint(*frame, number);
    frame->pts = clip.first_pts + number;
    check_libav(avcodec_send_frame(encoder.get(), number < clip.frames ? frame.get() : nullptr),
                "encode");
    while (avcodec_receive_packet(encoder.get(), packet.get()) >= 0) {
      packet->duration = 1;
      av_packet_rescale_ts(packet.get(), encoder->time_base, stream.time_base);
      check_libav(av_interleaved_write_frame(muxer, packet.get()), "write a packet");
    }
  }
  check_libav(av_write_trailer(muxer), "write a trailer");
  return path;
}

inline std::string bytes_of(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

// MPEG-4 with 20 frames that NVDEC takes, and then 20 that are too small for it.
inline std::filesystem::path write_shrinking_clip(const std::filesystem::path& folder) {
  const std::filesystem::path path = folder / "shrinking.ts";
  std::ofstream(path, std::ios::binary)
      << bytes_of(write_clip(folder / "large.ts", {.frames = 20}))
      << bytes_of(write_clip(folder / "small.ts", {.width = 16, .height = 16, .frames = 20}));
  return path;
}

inline DecodeResources cpu_resources(int threads = 1) {
  return {.decoder = DecoderChoice::cpu,
          .host_pool = std::make_shared<gpu::BufferPool>(gpu::PoolOptions{}),
          .cpu_threads = threads};
}

struct Reading {
  std::vector<Frame> frames;
  std::string fault;
  bool damaged = false;
};

inline Reading read_all(const std::filesystem::path& path,
                        const DecodeResources& resources = cpu_resources(), double fps = 0) {
  Reading reading;
  try {
    const auto reader = open_reader({.name = "clip", .url = path, .fps = fps}, resources);
    while (std::optional<Frame> frame = reader->next()) {
      reading.frames.push_back(std::move(*frame));
    }
    reading.damaged = reader->met_damage();
  } catch (const Error& error) {
    reading.damaged = dynamic_cast<const DamagedFile*>(&error) != nullptr;
    reading.fault = error.what();
  }
  return reading;
}

inline int columns_of(const Picture& picture, int plane) {
  return AV_CEIL_RSHIFT(picture.width, plane == 0 ? 0 : picture.chroma_shift_x);
}

inline int rows_of(const Picture& picture, int plane) {
  return AV_CEIL_RSHIFT(picture.height, plane == 0 ? 0 : picture.chroma_shift_y);
}

// On a scale of 255, from a picture in host memory.
inline double sample(const Picture& picture, int plane, int x, int y) {
  const Plane& from = picture.planes[plane];
  const std::uint8_t* at = from.data + std::ptrdiff_t{y} * from.pitch + x * from.step;
  if (picture.bit_depth == 8) {
    return at[0];
  }
  return static_cast<double>(at[0] | at[1] << 8) / (1 << (picture.bit_depth - 8));
}

// The mean distance from what paint() drew, in the plane where that is largest.
inline double pattern_error(const Picture& picture, int number, int planes = 3) {
  double worst = 0;
  for (int plane = 0; plane < planes; ++plane) {
    double sum = 0;
    int count = 0;
    for (int y = 0; y < rows_of(picture, plane); y += 3) {
      for (int x = 0; x < columns_of(picture, plane); x += 3, ++count) {
        sum += std::abs(sample(picture, plane, x, y) - pattern(plane, x, y, number));
      }
    }
    worst = std::max(worst, sum / count);
  }
  return worst;
}

}  // namespace saccade::video
