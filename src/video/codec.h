#pragma once

#include "video/libav.h"
#include "video/video_stream.h"

// The steps that the CPU and CUDA decoders share.
namespace saccade::video {

// Set up for the stream, but not yet opened.
AvCodecContext make_decoder_context(const AVCodec& codec, const VideoStream& stream);

// Makes an H.264 decoder hold its frames back until it has been sent this many further pictures.
// Call it before sending the first packet. libav's other decoders have no such setting.
void decode_ahead(AVCodecContext& context, const AVPacket& first, int pictures);

// Returns libav's status. A null packet ends the stream.
int send_packet(AVCodecContext& context, const AVPacket* packet);

// Whether a status of avcodec_receive_frame only says that there is no frame to give.
bool is_exhausted(int status);

bool is_damaged(const AVFrame& frame);

// A decoder can fail several times running and still have frames to give, but not for ever.
constexpr int most_failed_receives = 64;

}  // namespace saccade::video
