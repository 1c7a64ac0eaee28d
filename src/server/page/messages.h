#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "server/http/http.h"
#include "sink/records/records.h"
#include "video/mp4/remuxer.h"

// What viewers are sent. A message is the lengths of its header and of its body, each as four
// big-endian bytes, then a header of JSON, then the body. See docs/reference/page.md.
namespace saccade::server::page {

// Of each kind, video and pictures.
constexpr std::size_t most_viewers = 32;

// A viewer with more than this many bytes unsent is behind.
constexpr std::size_t allowed_backlog = 256'000;

constexpr std::string_view private_video_refusal =
    "`hide` or `privacy.blur` applies to that source, so its own video is not sent; ask for "
    "format=pictures";

std::shared_ptr<Stream> make_message_stream();

// The fragment's message, after that of its init segment if it has one.
std::string fragment_messages(const video::Fragment& fragment);

std::string result_message(const sink::RecordFormat& format, const result::FrameResult& result,
                           double media_time);
std::string picture_message(const sink::RecordFormat& format, const result::FrameResult& result,
                            std::string_view jpeg);
std::string failure_message(std::string_view source, std::string_view cause);

// Motion JPEG is not in messages, but in the parts of a multipart reply.
std::string motion_jpeg_type();
std::string motion_jpeg_part(std::string_view jpeg);

}  // namespace saccade::server::page
