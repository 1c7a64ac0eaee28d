#include "bench/clips.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "base/error.h"
#include "base/files.h"
#include "base/log.h"
#include "video/file/demuxer.h"
#include "video/mp4/mp4_writer.h"

namespace saccade::bench {
namespace {

using video::allocated;
using video::check_libav;

constexpr int clip_width = 1920;
constexpr int clip_height = 1080;
constexpr int clip_rate = 30;
constexpr int clip_seconds = 40;

int open_nameless_file() {
  std::string name = (std::filesystem::temp_directory_path() / "saccade-bench-XXXXXX").string();
  const int descriptor = mkstemp(name.data());
  if (descriptor < 0) {
    throw Error(fmt::format("{}: cannot write: {}", name, system_message(errno)));
  }
  unlink(name.c_str());
  return descriptor;
}

// Packets that start with a keyframe, and so can follow themselves.
struct Loop {
  const AVCodecParameters* parameters = nullptr;
  AVRational time_base{1, 1};
  std::vector<video::AvPacket> packets;
};

void write_loop(const Loop& loop, std::int64_t times, const std::filesystem::path& path) {
  constexpr std::string_view action = "write a temporary clip";
  const std::string url = video::file_url(path);
  AVIOContext* opened = nullptr;
  check_libav(avio_open(&opened, url.c_str(), AVIO_FLAG_WRITE), action);
  const video::AvFile file(opened);
  AVFormatContext* made = nullptr;
  check_libav(avformat_alloc_output_context2(&made, nullptr, "mp4", url.c_str()), action);
  const std::unique_ptr<AVFormatContext, void (*)(AVFormatContext*)> muxer(made,
                                                                           avformat_free_context);
  muxer->pb = file.get();
  AVStream& stream = *allocated(avformat_new_stream(muxer.get(), nullptr));
  check_libav(avcodec_parameters_copy(stream.codecpar, loop.parameters), action);
  stream.codecpar->codec_tag = 0;
  stream.time_base = loop.time_base;
  check_libav(avformat_write_header(muxer.get(), nullptr), action);

  const std::int64_t count = std::ssize(loop.packets);
  const std::int64_t span = loop.packets.back()->dts - loop.packets.front()->dts;
  const std::int64_t period = span + std::max<std::int64_t>(span / count, 1);
  const video::AvPacket packet = video::make_packet();
  for (std::int64_t index = 0; index < count * times; ++index) {
    check_libav(av_packet_ref(packet.get(), loop.packets[index % count].get()), action);
    const std::int64_t shift = index / count * period - loop.packets.front()->pts;
    packet->stream_index = 0;
    packet->pts += shift;
    packet->dts += shift;
    av_packet_rescale_ts(packet.get(), loop.time_base, stream.time_base);
    check_libav(av_write_frame(muxer.get(), packet.get()), action);
    av_packet_unref(packet.get());
  }
  check_libav(av_write_trailer(muxer.get()), action);
  avio_flush(file.get());
  check_libav(file->error, action);
}

video::AvCodecContext open_encoder() {
  const AVCodec* codec = video::find_h264_encoder();
  codec = codec != nullptr ? codec : avcodec_find_encoder(AV_CODEC_ID_MPEG4);
  if (codec == nullptr) {
    throw Error("this FFmpeg has no encoder with which to generate a clip; name a video");
  }
  video::AvCodecContext encoder(allocated(avcodec_alloc_context3(codec)));
  encoder->width = clip_width;
  encoder->height = clip_height;
  encoder->pix_fmt = AV_PIX_FMT_YUV420P;
  encoder->time_base = {1, clip_rate};
  encoder->framerate = {clip_rate, 1};
  encoder->bit_rate = 4'000'000;
  encoder->gop_size = clip_rate;
  encoder->max_b_frames = 0;
  encoder->flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
  video::AvOptions options;
  options.set("preset", "superfast");
  check_libav(avcodec_open2(encoder.get(), codec, options.address()), "start an encoder");
  return encoder;
}

video::AvFrame paint(int index) {
  video::AvFrame frame = video::make_frame(AV_PIX_FMT_YUV420P, clip_width, clip_height);
  constexpr std::array red{81, 90, 240};
  for (int plane = 0; plane < 3; ++plane) {
    const int shift = plane == 0 ? 0 : 1;
    for (int y = 0; y < clip_height >> shift; ++y) {
      std::uint8_t* row = frame->data[plane] + std::ptrdiff_t{y} * frame->linesize[plane];
      for (int x = 0; x < clip_width >> shift; ++x) {
        row[x] = plane == 0 ? 96 + (((x + 2 * index) ^ y) & 63) : 128;
      }
      if (y << shift >= 360 && y << shift < 720) {
        std::memset(row + ((240 + 32 * index) >> shift), red[plane], 480 >> shift);
      }
    }
  }
  frame->pts = index;
  return frame;
}

void encode(AVCodecContext& encoder, const AVFrame* frame, std::vector<video::AvPacket>& packets) {
  check_libav(avcodec_send_frame(&encoder, frame), "encode a frame");
  while (true) {
    video::AvPacket packet = video::make_packet();
    const int status = avcodec_receive_packet(&encoder, packet.get());
    if (status == AVERROR(EAGAIN) || status == AVERROR_EOF) {
      return;
    }
    check_libav(status, "encode a frame");
    packet->duration = 1;
    packets.push_back(std::move(packet));
  }
}

// A copy would lose what the container says of rotation, of pixels' shape and of frames to skip.
bool survives_copying(const video::VideoStream& stream, const Loop& loop) {
  const auto ordinary = [&](const video::AvPacket& packet) {
    return packet->dts != AV_NOPTS_VALUE && packet->pts >= loop.packets.front()->pts &&
           packet->pts != AV_NOPTS_VALUE && (packet->flags & AV_PKT_FLAG_DISCARD) == 0;
  };
  const bool square = stream.pixel_aspect.num == 0 || av_q2d(stream.pixel_aspect) == 1;
  return !stream.single_picture && stream.orientation == Orientation{} && square &&
         !loop.packets.empty() && (loop.packets.front()->flags & AV_PKT_FLAG_KEY) != 0 &&
         std::ranges::all_of(loop.packets, ordinary);
}

}  // namespace

ScratchFile::ScratchFile() : descriptor_(open_nameless_file()) {}

ScratchFile::~ScratchFile() {
  close(descriptor_);
}

std::string ScratchFile::path() const {
  return fmt::format("/proc/self/fd/{}", descriptor_);
}

std::string generate_clip(const std::filesystem::path& path) {
  video::route_libav_log();
  const video::AvCodecContext encoder = open_encoder();
  const std::unique_ptr<AVCodecParameters, video::AvFreer<avcodec_parameters_free>> parameters(
      allocated(avcodec_parameters_alloc()));
  check_libav(avcodec_parameters_from_context(parameters.get(), encoder.get()), "start an encoder");
  Loop loop{parameters.get(), encoder->time_base};
  for (int index = 0; index < clip_rate; ++index) {
    encode(*encoder, paint(index).get(), loop.packets);
  }
  encode(*encoder, nullptr, loop.packets);
  write_loop(loop, clip_seconds, path);
  return encoder->codec_id == AV_CODEC_ID_H264 ? "H.264" : "MPEG-4";
}

bool lengthen(const std::string& source, const std::filesystem::path& path, std::int64_t frames,
              std::size_t most_bytes) try {
  video::Demuxer demuxer(source, [] { return false; });
  Loop loop{demuxer.stream().parameters, demuxer.stream().time_base};
  std::size_t bytes = 0;
  while (const AVPacket* packet = demuxer.read()) {
    loop.packets.emplace_back(allocated(av_packet_clone(packet)));
    bytes += packet->size;
    if (std::ssize(loop.packets) >= frames || 2 * bytes > most_bytes) {
      return false;
    }
  }
  demuxer.check_end();
  if (!survives_copying(demuxer.stream(), loop)) {
    return false;
  }
  const auto fitting = static_cast<std::int64_t>(most_bytes / bytes);
  write_loop(loop, std::min(frames / std::ssize(loop.packets) + 1, fitting), path);
  return true;
} catch (const Error& error) {
  log::debug("a source cannot be looped, so it will be reopened: {}", error.what());
  return false;
}

}  // namespace saccade::bench
