#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// The packets of RTP and RTCP (RFC 3550).
namespace saccade::video {

struct RtpPacket {
  int payload_type = 0;
  bool marker = false;
  std::uint16_t sequence = 0;
  std::uint32_t timestamp = 0;
  std::uint32_t source = 0;
  std::string_view payload;
};

// Nothing for RTCP, or for a malformed packet. The payload points into the bytes.
std::optional<RtpPacket> parse_rtp(std::string_view bytes);

std::string write_rtp(const RtpPacket& packet);

// Whether the bytes are RTCP, and say that the sender has left.
bool is_goodbye(std::string_view bytes);

// The least RTCP that tells a server that its client is still there.
std::string receiver_report(std::uint32_t source);

// Reads up to four bytes, the most significant first.
std::uint32_t big_endian(std::string_view bytes);

}  // namespace saccade::video
