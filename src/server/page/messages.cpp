#include "server/page/messages.h"

#include <fmt/core.h>

#include "base/encoding/json.h"

namespace saccade::server::page {
namespace {

constexpr std::string_view boundary = "saccade-frame";

std::string message(std::string_view header, std::string_view body = {}) {
  std::string bytes;
  bytes.reserve(8 + header.size() + body.size());
  for (const std::size_t length : {header.size(), body.size()}) {
    for (const int shift : {24, 16, 8, 0}) {
      bytes += static_cast<char>((length >> shift) & 0xFF);
    }
  }
  bytes.append(header).append(body);
  return bytes;
}

void append_place(std::string& header, int stream, double media_time) {
  header += R"(,"stream":)";
  append_integer(header, stream);
  header += R"(,"time":)";
  append_number(header, media_time, 6);
}

void close_with_record(std::string& header, const sink::RecordFormat& format,
                       const result::FrameResult& result) {
  header += R"(,"record":)";
  format.append_frame(header, result);
  header.back() = '}';  // In place of the record's newline.
}

}  // namespace

std::shared_ptr<Stream> make_message_stream() {
  // A new viewer is sent all that the feed has kept, at once.
  constexpr std::size_t limit = 3 * video::PacketFeed::most_kept_bytes;
  return std::make_shared<Stream>(limit, message(""));
}

std::string fragment_messages(const video::Fragment& fragment) {
  std::string messages;
  if (fragment.init) {
    std::string header = R"({"type":"init","mime":)";
    append_string(header, fragment.init->mime_type);
    messages = message(header + '}', fragment.init->bytes);
  }
  std::string header = R"({"type":"fragment","key":)";
  header += fragment.key ? "true" : "false";
  append_place(header, fragment.position.stream, fragment.media_time);
  return messages + message(header + '}', fragment.bytes);
}

std::string result_message(const sink::RecordFormat& format, const result::FrameResult& result,
                           double media_time) {
  std::string header = R"({"type":"result")";
  append_place(header, result.frame.position.stream, media_time);
  close_with_record(header, format, result);
  return message(header);
}

std::string picture_message(const sink::RecordFormat& format, const result::FrameResult& result,
                            std::string_view jpeg) {
  std::string header = R"({"type":"picture")";
  close_with_record(header, format, result);
  return message(header, jpeg);
}

std::string failure_message(std::string_view source, std::string_view cause) {
  std::string header = R"({"type":"failure","source":)";
  append_string(header, source);
  header += R"(,"cause":)";
  append_string(header, cause);
  return message(header + '}');
}

std::string motion_jpeg_type() {
  return fmt::format("multipart/x-mixed-replace; boundary={}", boundary);
}

std::string motion_jpeg_part(std::string_view jpeg) {
  return fmt::format("--{}\r\nContent-Type: image/jpeg\r\nContent-Length: {}\r\n\r\n{}\r\n",
                     boundary, jpeg.size(), jpeg);
}

}  // namespace saccade::server::page
