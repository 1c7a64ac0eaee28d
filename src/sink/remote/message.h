#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace saccade::sink {

// One record for a broker or a webhook.
struct Message {
  std::string type;
  std::string source;  // Empty for `run` and `model`.
  std::string json;    // With no line end.

  friend bool operator==(const Message&, const Message&) = default;
};

// Percent-encodes `%`, control characters, bytes that are not UTF-8, Unicode's non-characters, and
// the characters named.
std::string percent_encode(std::string_view text, std::string_view reserved);

// The text after its CRC-32, as one line. So a reader can pass over a damaged line.
std::string checked_line(std::string_view text);

// The text of such a line, or nothing if it is damaged.
std::optional<std::string_view> verify_line(std::string_view line);

// As a spool keeps it: `CRC TYPE SOURCE JSON`.
std::string to_line(const Message& message);
std::optional<Message> from_line(std::string_view line);

}  // namespace saccade::sink
