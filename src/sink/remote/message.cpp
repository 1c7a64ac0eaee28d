#include "sink/remote/message.h"

extern "C" {
#include <libavutil/crc.h>
}

#include <fmt/core.h>
#include <mosquitto.h>

#include <algorithm>

#include "base/encoding/json.h"
#include "base/encoding/percent_encoding.h"
#include "base/encoding/unicode.h"

namespace saccade::sink {
namespace {

constexpr std::size_t checksum_digits = 8;

std::string checksum(std::string_view text) {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(text.data());
  return fmt::format("{:08x}",
                     ~av_crc(av_crc_get_table(AV_CRC_32_IEEE_LE), ~0U, bytes, text.size()));
}

bool suits_mqtt(std::string_view character) {
  return mosquitto_validate_utf8(character.data(), static_cast<int>(character.size())) ==
         MOSQ_ERR_SUCCESS;
}

}  // namespace

std::string percent_encode(std::string_view text, std::string_view reserved) {
  std::string encoded;
  while (!text.empty()) {
    const std::size_t length = character_length(text);
    const std::string_view character = text.substr(0, std::max<std::size_t>(length, 1));
    if (length == 0 || text[0] == '%' || reserved.find(text[0]) != reserved.npos ||
        !suits_mqtt(character)) {
      for (const char byte : character) {
        encoded += fmt::format("%{:02X}", static_cast<unsigned char>(byte));
      }
    } else {
      encoded += character;
    }
    text.remove_prefix(character.size());
  }
  return encoded;
}

std::string checked_line(std::string_view text) {
  return fmt::format("{} {}\n", checksum(text), text);
}

std::optional<std::string_view> verify_line(std::string_view line) {
  if (line.size() < checksum_digits + 2 || line[checksum_digits] != ' ' || line.back() != '\n') {
    return std::nullopt;
  }
  const std::string_view text = line.substr(checksum_digits + 1, line.size() - checksum_digits - 2);
  return line.starts_with(checksum(text)) ? std::optional(text) : std::nullopt;
}

std::string to_line(const Message& message) {
  return checked_line(
      fmt::format("{} {} {}", message.type, percent_encode(message.source, " "), message.json));
}

std::optional<Message> from_line(std::string_view line) {
  const std::string_view text = verify_line(line).value_or("");
  const std::size_t first = text.find(' ');
  const std::size_t second = text.find(' ', first + 1);
  if (second == text.npos) {
    return std::nullopt;
  }
  return Message{std::string(text.substr(0, first)),
                 percent_decoded(text.substr(first + 1, second - first - 1)),
                 std::string(text.substr(second + 1))};
}

}  // namespace saccade::sink
