#pragma once

#include "video/libav/libav.h"
#include "video/libav/video_stream.h"

// The steps that the CPU and CUDA decoders share.
namespace saccade::video {

// Set up for the stream, but not yet opened.
AvCodecContext make_decoder_context(const AVCodec& codec, const VideoStream& stream);

// Without presentation times, as in AVI, a frame takes the time of the packet that lets it out.
bool is_timed_by_delay(const AVPacket& packet);

// Readies the context for a stream that starts afresh, where that keeps its hardware decoder.
bool rest_context(AVCodecContext& context);

// Gives a rested context the next stream's time base, and at least the delay of a new context.
// The delay never shrinks, because the decoder may still hold that many discarded pictures.
void restart_context(AVCodecContext& context, const VideoStream& stream, int pictures_ahead);

constexpr const char* unsupported_format = "the card does not support this format";

// Why the card would not start on a format, given the first error that libav logged, if any.
std::string_view format_refusal(std::string_view logged);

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
