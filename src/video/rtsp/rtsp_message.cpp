#include "video/rtsp/rtsp_message.h"

#include <algorithm>
#include <charconv>

#include "base/text.h"
#include "video/network/network_faults.h"

namespace saccade::video {
namespace {

constexpr std::size_t npos = std::string_view::npos;
constexpr std::size_t interleaving_bytes = 4;
constexpr std::size_t longest_head = 16384;
constexpr int longest_body = 65536;

bool is_capital(char letter) {
  return letter >= 'A' && letter <= 'Z';
}

bool is_control(char letter) {
  return static_cast<unsigned char>(letter) < ' ' && letter != '\r' && letter != '\t';
}

// Just past the empty line.
std::size_t end_of_head(std::string_view bytes) {
  for (std::size_t at = bytes.find('\n'); at != npos; at = bytes.find('\n', at + 1)) {
    for (const std::string_view empty_line : {"\r\n", "\n"}) {
      if (bytes.substr(at + 1).starts_with(empty_line)) {
        return at + 1 + empty_line.size();
      }
    }
  }
  return npos;
}

RtspMessage parse_head(std::string_view head) {
  RtspMessage message;
  std::string_view first = take_field(head, '\n');
  message.text = take_field(first, ' ');
  if (message.text.starts_with("RTSP/")) {
    message.status = std::max(leading_number(take_field(first, ' '), 1), 1);
    message.text = first;
  }
  while (!head.empty()) {
    const bool is_folded = head.front() == ' ' || head.front() == '\t';
    std::string_view line = take_field(head, '\n');
    if (is_folded && line.find(": ") == npos && !message.headers.empty()) {
      message.headers.back().second.append(" ").append(line);
    } else if (!line.empty()) {
      const std::string_view name = take_field(line, ':');
      message.headers.emplace_back(lower_case(name), trim(line));
    }
  }
  return message;
}

}  // namespace

std::string_view RtspMessage::header(std::string_view name) const {
  const auto found =
      std::ranges::find_if(headers, [&](const auto& one) { return one.first == name; });
  return found == headers.end() ? std::string_view() : found->second;
}

void RtspParser::feed(std::string_view bytes) {
  std::string joined = std::exchange(unread_, {});
  if (!joined.empty()) {
    bytes = joined.append(bytes);
  }
  while (const std::size_t used = take(bytes)) {
    bytes.remove_prefix(used);
  }
  unread_ = bytes;
}

// Some cameras put stray bytes between packets, which are passed over one at a time.
std::size_t RtspParser::take(std::string_view bytes) {
  if (bytes.size() <= interleaving_bytes) {
    return 0;
  }
  if (!has_answered_ && !bytes.starts_with("RTSP") && trim(bytes.substr(0, 1)).size() == 1) {
    throw CameraError(CameraFault::no_video,
                      "the server does not answer in RTSP; check the URL's scheme and port");
  }
  if (bytes.front() != '$') {
    return is_capital(bytes.front()) ? take_message(bytes) : 1;
  }
  const auto byte = [&](int at) { return static_cast<unsigned char>(bytes[at]); };
  const std::size_t size = byte(2) * 256U + byte(3);
  if (byte(4) >> 6U != 2) {
    return 1;  // Not RTP's version, so the length means nothing.
  }
  if (bytes.size() < interleaving_bytes + size) {
    return 0;
  }
  handlers_.packet(byte(1), bytes.substr(interleaving_bytes, size));
  return interleaving_bytes + size;
}

std::size_t RtspParser::take_message(std::string_view bytes) {
  const std::string_view most = bytes.substr(0, longest_head);
  const auto line_end = std::ranges::find_if(most, is_control);
  const std::string_view line(most.begin(), line_end);
  if (line_end == most.end()) {
    return most.size() < longest_head ? 0 : most.size();
  }
  if (*line_end != '\n' || !(line.starts_with("RTSP/") || trim(line).ends_with(" RTSP/1.0"))) {
    return std::min(line.find("RTSP/", 1), std::min(line.find('$'), line.size()));
  }
  const std::size_t head = end_of_head(most);
  if (head == npos && most.size() < longest_head) {
    return 0;
  }
  RtspMessage message = parse_head(most.substr(0, head));
  const int body = std::max(leading_number(message.header("content-length"), 0), 0);
  if (head == npos || body > longest_body) {
    throw connection_failed("the server's reply is past the limit of 16 kB, and 64 kB of body");
  }
  if (bytes.size() < head + body) {
    return 0;
  }
  message.body = bytes.substr(head, body);
  has_answered_ = true;
  handlers_.message(message);
  return head + body;
}

std::string_view take_field(std::string_view& text, char separator) {
  const std::string_view field = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(field.size() + 1, text.size()));
  return trim(field);
}

std::string_view find_parameter(std::string_view list, std::string_view name) {
  while (!list.empty()) {
    std::string_view parameter = take_field(list, ';');
    if (lower_case(take_field(parameter, '=')) == name) {
      return trim(parameter);
    }
  }
  return {};
}

int leading_number(std::string_view text, int otherwise) {
  std::from_chars(text.data(), text.data() + text.size(), otherwise);
  return otherwise;
}

}  // namespace saccade::video
