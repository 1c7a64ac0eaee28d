#include "video/libav/codec.h"

#include <algorithm>

#include "video/libav/libav_versions.h"

namespace saccade::video {

constexpr int longest_delay = 15;

AvCodecContext make_decoder_context(const AVCodec& codec, const VideoStream& stream) {
  AvCodecContext context(allocated(avcodec_alloc_context3(&codec)));
  check_libav(avcodec_parameters_to_context(context.get(), stream.parameters),
              "set up the decoder");
  context->pkt_timebase = stream.time_base;
  context->max_pixels = most_pixels(stream.single_picture);
  if (codec.id == AV_CODEC_ID_H264) {
    // What is lost is copied from the frame before. Guessing at its motion reads vectors that any
    // earlier frame may have left in memory, so the result would depend on where decoding began.
    context->error_concealment = FF_EC_FAVOR_INTER;
  }
  enable_serials(*context);
  return context;
}

bool is_timed_by_delay(const AVPacket& packet) {
  return packet.pts == AV_NOPTS_VALUE && packet.dts != AV_NOPTS_VALUE;
}

bool rest_context(AVCodecContext& context) {
  if (context.codec_id == AV_CODEC_ID_HEVC) {
    avcodec_flush_buffers(&context);
    // In FFmpeg 7.1 frames that were ready outlast a flush, and would start the next stream.
    const AvFrame stale = make_frame();
    while (avcodec_receive_frame(&context, stale.get()) >= 0) {
    }
    return true;
  }
  // A flush would make H.264 choose its format again, and with that a new hardware decoder.
  return context.codec_id == AV_CODEC_ID_H264;
}

void restart_context(AVCodecContext& context, const VideoStream& stream, int pictures_ahead) {
  context.pkt_timebase = stream.time_base;
  if (context.codec_id == AV_CODEC_ID_H264) {
    const int stated = stream.parameters->video_delay;
    const int ahead = stated + pictures_ahead <= longest_delay ? pictures_ahead : 0;
    context.has_b_frames = std::max(context.has_b_frames, stated + ahead);
  }
}

std::string_view format_refusal(std::string_view logged) {
  for (const std::string_view generic : {"decode_slice_header error", "no frame!",
                                         "Error parsing NAL unit", "Failed setup for format"}) {
    if (logged.starts_with(generic)) {
      return unsupported_format;
    }
  }
  return logged.empty() ? unsupported_format : logged;
}

void decode_ahead(AVCodecContext& context, const AVPacket& first, int pictures) {
  if (context.codec_id == AV_CODEC_ID_H264 && !is_timed_by_delay(first) &&
      context.has_b_frames + pictures <= longest_delay) {
    context.has_b_frames += pictures;
  }
}

int send_packet(AVCodecContext& context, const AVPacket* packet) {
  if (packet != nullptr) {
    announce_serial(context, *packet);
  }
  return avcodec_send_packet(&context, packet);
}

bool is_exhausted(int status) {
  return status == AVERROR(EAGAIN) || status == AVERROR_EOF;
}

bool is_damaged(const AVFrame& frame) {
  return frame.decode_error_flags != 0 || (frame.flags & AV_FRAME_FLAG_CORRUPT) != 0;
}

}  // namespace saccade::video
