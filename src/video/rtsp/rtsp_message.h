#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// RTSP 1.0's syntax (RFC 2326), as loosely as cameras write it.
namespace saccade::video {

// A server's reply, or its own request.
struct RtspMessage {
  int status = 0;    // 0 for a request.
  std::string text;  // A reply's reason, or a request's method.
  std::vector<std::pair<std::string, std::string>> headers;  // Their names are in lower case.
  std::string body;

  // The first of that name. Empty when there is none.
  std::string_view header(std::string_view name) const;
};

// Parts the bytes of a connection into messages and interleaved packets.
class RtspParser {
 public:
  struct Handlers {
    std::function<void(const RtspMessage&)> message;
    std::function<void(int channel, std::string_view packet)> packet;
  };

  explicit RtspParser(Handlers handlers) : handlers_(std::move(handlers)) {}

  // Throws CameraError for what is not RTSP, or too long.
  void feed(std::string_view bytes);

 private:
  // Each returns the bytes that it has used, or 0 when it needs more.
  std::size_t take(std::string_view bytes);
  std::size_t take_message(std::string_view bytes);

  Handlers handlers_;
  std::string unread_;
  bool has_answered_ = false;
};

// Removes and returns the text up to the separator, trimmed.
std::string_view take_field(std::string_view& text, char separator);

// The value of `name` in a list such as "RTP/AVP;interleaved=2-3". Empty when it is not there.
std::string_view find_parameter(std::string_view list, std::string_view name);

// The whole number that the text starts with.
int leading_number(std::string_view text, int otherwise);

}  // namespace saccade::video
