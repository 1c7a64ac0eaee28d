#pragma once

#include "video/libav/video_stream.h"

// Finds the video among a container's streams.
namespace saccade::video {

// By the name of libav's demuxer.
bool is_picture_format(std::string_view name);

bool is_cover(const AVStream* stream);

// The default video stream, or else the largest. Null when there is none.
AVStream* best_video(const AVFormatContext& input);

// Reads and decodes a little, to learn what the header leaves out. Even when that fails, the
// decoder may find what it needs further on.
void probe_streams(AVFormatContext& input);

void keep_only(AVFormatContext& input, const AVStream& video);

VideoStream describe_stream(AVFormatContext& input, AVStream& stream);

}  // namespace saccade::video
