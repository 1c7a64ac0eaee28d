#include "video/rtsp/rtp.h"

#include <algorithm>

namespace saccade::video {
namespace {

constexpr std::size_t header_bytes = 12;
constexpr std::uint32_t sender_report = 200;
constexpr std::uint32_t goodbye = 203;
constexpr std::uint32_t last_control_type = 210;

void append_word(std::string& bytes, std::uint32_t word) {
  for (const unsigned shift : {24, 16, 8, 0}) {
    bytes += static_cast<char>(word >> shift);
  }
}

bool is_control(std::string_view bytes) {
  const std::uint32_t type = big_endian(bytes.substr(1, 1));
  return type >= sender_report && type <= last_control_type;
}

// As an extension and a part of an RTCP packet state it, with their first word.
std::size_t stated_size(std::string_view bytes) {
  return 4 + 4 * std::size_t{big_endian(bytes.substr(2, 2))};
}

}  // namespace

std::uint32_t big_endian(std::string_view bytes) {
  std::uint32_t value = 0;
  for (const unsigned char byte : bytes) {
    value = value << 8U | byte;
  }
  return value;
}

std::optional<RtpPacket> parse_rtp(std::string_view bytes) {
  if (bytes.size() < header_bytes || is_control(bytes)) {
    return std::nullopt;
  }
  const std::uint32_t flags = big_endian(bytes.substr(0, 2));
  std::size_t start = header_bytes + 4 * std::size_t{flags >> 8U & 15U};
  if ((flags & 0x1000U) != 0) {
    start += start + 4 <= bytes.size() ? stated_size(bytes.substr(start)) : 4;
  }
  const std::size_t padding = (flags & 0x2000U) != 0 ? static_cast<unsigned char>(bytes.back()) : 0;
  if (flags >> 14U != 2 || start + padding > bytes.size()) {
    return std::nullopt;
  }
  return RtpPacket{.payload_type = static_cast<int>(flags & 0x7fU),
                   .marker = (flags & 0x80U) != 0,
                   .sequence = static_cast<std::uint16_t>(big_endian(bytes.substr(2, 2))),
                   .timestamp = big_endian(bytes.substr(4, 4)),
                   .source = big_endian(bytes.substr(8, 4)),
                   .payload = bytes.substr(start, bytes.size() - start - padding)};
}

std::string write_rtp(const RtpPacket& packet) {
  const std::uint32_t type = (packet.marker ? 0x80U : 0U) | packet.payload_type;
  std::string bytes;
  append_word(bytes, 0x8000'0000U | type << 16U | packet.sequence);
  append_word(bytes, packet.timestamp);
  append_word(bytes, packet.source);
  return bytes.append(packet.payload);
}

bool is_goodbye(std::string_view bytes) {
  while (bytes.size() >= 4 && is_control(bytes)) {
    if (big_endian(bytes.substr(1, 1)) == goodbye) {
      return true;
    }
    bytes.remove_prefix(std::min(stated_size(bytes), bytes.size()));
  }
  return false;
}

// A report on no source, and the description with a name that must follow it.
std::string receiver_report(std::uint32_t source) {
  std::string bytes;
  for (const std::uint32_t word : {0x80c9'0001U, source, 0x81ca'0004U, source}) {
    append_word(bytes, word);
  }
  return bytes.append("\1\7saccade\0\0\0", 12);
}

}  // namespace saccade::video
