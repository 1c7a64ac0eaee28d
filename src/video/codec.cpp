#include "video/codec.h"

#include "video/libav_versions.h"

namespace saccade::video {

AvCodecContext make_decoder_context(const AVCodec& codec, const VideoStream& stream) {
  AvCodecContext context(allocated(avcodec_alloc_context3(&codec)));
  check_libav(avcodec_parameters_to_context(context.get(), stream.parameters),
              "set up the decoder");
  context->pkt_timebase = stream.time_base;
  enable_serials(*context);
  return context;
}

void decode_ahead(AVCodecContext& context, const AVPacket& first, int pictures) {
  constexpr int longest_delay = 15;
  // Without presentation times, as in AVI, a frame takes the time of the packet that lets it out.
  const bool timed_by_delay = first.pts == AV_NOPTS_VALUE && first.dts != AV_NOPTS_VALUE;
  if (context.codec_id == AV_CODEC_ID_H264 && !timed_by_delay &&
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
