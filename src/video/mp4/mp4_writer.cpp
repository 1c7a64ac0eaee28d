#include "video/mp4/mp4_writer.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/threads/cores.h"

namespace saccade::video {
namespace {

constexpr AVRational time_base{1, 90000};

// Each thread holds frames of its own. Even one video of many gets a few, as it may be the last.
constexpr int fewest_threads = 4;
constexpr int most_threads = 16;

}  // namespace

const AVCodec* find_h264_encoder() {
  const AVCodec* x264 = avcodec_find_encoder_by_name("libx264");
  return x264 != nullptr ? x264 : avcodec_find_encoder_by_name("libopenh264");
}

VideoSize playable_size(int width, int height) {
  constexpr int longest_side = 4096;
  constexpr int most_macroblocks = 36864;
  const int longer = std::max({width, height, 1});
  for (int side = std::min(longer, longest_side);; --side) {
    const auto scaled = [&](int length) {
      return std::max(2, FFALIGN(static_cast<int>(std::int64_t{length} * side / longer), 2));
    };
    const VideoSize size{scaled(width), scaled(height)};
    if (AV_CEIL_RSHIFT(size.width, 4) * AV_CEIL_RSHIFT(size.height, 4) <= most_macroblocks) {
      return size;
    }
  }
}

Mp4Writer::Mp4Writer(const std::filesystem::path& path, VideoSize size, double frame_rate,
                     int cores, const Container& container)
    : frame_rate_(av_d2q(frame_rate > 0 ? frame_rate : 25, 100000)),
      muxer_(nullptr, avformat_free_context) {
  route_libav_log();
  open_encoder(size, cores, container.fragmented);
  open_file(path, container);
}

void Mp4Writer::open_encoder(VideoSize size, int cores, bool fragmented) {
  const AVCodec* codec = find_h264_encoder();
  if (codec == nullptr) {
    throw Error("this FFmpeg has no H.264 encoder");
  }
  encoder_.reset(allocated(avcodec_alloc_context3(codec)));
  encoder_->width = size.width;
  encoder_->height = size.height;
  encoder_->pix_fmt = format;
  encoder_->sample_aspect_ratio = {1, 1};
  encoder_->colorspace = AVCOL_SPC_BT709;
  encoder_->color_primaries = AVCOL_PRI_BT709;
  encoder_->color_trc = AVCOL_TRC_BT709;
  encoder_->color_range = AVCOL_RANGE_MPEG;
  encoder_->time_base = time_base;
  encoder_->framerate = frame_rate_;
  encoder_->max_b_frames = 0;
  encoder_->thread_count =
      std::min(available_cores(), std::clamp(cores, fewest_threads, most_threads));
  encoder_->flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
  AvOptions options;
  if (std::string_view(codec->name) == "libx264") {
    options.set("preset", "superfast");
    options.set("crf", "23");
    if (fragmented) {
      // A kill would lose the frames that the encoder holds back.
      options.set("tune", "zerolatency");
    }
  } else {
    constexpr double bits_per_pixel = 0.15;
    encoder_->bit_rate =
        std::llround(bits_per_pixel * size.width * size.height * av_q2d(frame_rate_));
  }
  const LoggedErrors errors;
  if (const int status = avcodec_open2(encoder_.get(), codec, options.address()); status < 0) {
    throw Error("cannot start the H.264 encoder: " + errors.first_or(libav_message(status)));
  }
}

void Mp4Writer::open_file(const std::filesystem::path& path, const Container& container) {
  const std::string url = file_url(path);
  AVFormatContext* muxer = nullptr;
  check_libav(avformat_alloc_output_context2(&muxer, nullptr, "mp4", url.c_str()), "start an MP4");
  muxer_.reset(muxer);
  AVStream& stream = *allocated(avformat_new_stream(muxer, nullptr));
  stream.time_base = time_base;
  check_libav(avcodec_parameters_from_context(stream.codecpar, encoder_.get()), "start an MP4");

  AVIOContext* file = nullptr;
  check_libav(avio_open(&file, url.c_str(), AVIO_FLAG_WRITE), "create the file");
  file_.reset(file);
  muxer->pb = file;
  AvOptions options;
  if (container.fragmented) {
    // The trailer's index of fragments would grow in memory for months.
    options.set("movflags", "+empty_moov+default_base_moof+skip_trailer");
    options.set("frag_duration", "1000000");
    options.set("flush_packets", "1");
  } else {
    options.set("movflags", "+faststart");
  }
  check_libav(avformat_write_header(muxer, options.address()), "write the file");
  constexpr std::int64_t minor_version_offset = 12;
  const std::int64_t end = avio_tell(file);
  if (avio_seek(file, minor_version_offset, SEEK_SET) >= 0) {
    avio_write(file, reinterpret_cast<const unsigned char*>(container.minor_version.data()), 4);
    avio_seek(file, end, SEEK_SET);
  }
  avio_flush(file);
  check_libav(file->error, "write the file");
}

void Mp4Writer::write(AVFrame& picture, double seconds) {
  last_pts_ = std::max<std::int64_t>(std::llround(seconds * time_base.den), last_pts_ + 1);
  picture.pts = last_pts_;
  encode(&picture);
}

void Mp4Writer::finish() {
  encode(nullptr);
  check_libav(av_write_trailer(muxer_.get()), "write the file");
  avio_flush(file_.get());
  check_libav(file_->error, "write the file");
  muxer_->pb = nullptr;
  check_libav(avio_close(file_.release()), "close the file");
}

void Mp4Writer::encode(const AVFrame* frame) {
  check_libav(avcodec_send_frame(encoder_.get(), frame), "encode a frame");
  while (true) {
    const int status = avcodec_receive_packet(encoder_.get(), packet_.get());
    if (status == AVERROR(EAGAIN) || status == AVERROR_EOF) {
      return;
    }
    check_libav(status, "encode a frame");
    // Only the last frame's counts. Without one, players leave that frame out.
    packet_->duration = av_rescale_q(1, av_inv_q(frame_rate_), time_base);
    av_packet_rescale_ts(packet_.get(), time_base, muxer_->streams[0]->time_base);
    check_libav(av_write_frame(muxer_.get(), packet_.get()), "write the file");
    check_libav(file_->error, "write the file");
  }
}

}  // namespace saccade::video
