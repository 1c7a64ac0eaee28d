#pragma once

#include <optional>
#include <string>

namespace saccade::sink {

// The parts of a URL, decoded.
struct Address {
  std::string scheme;  // In lower case.
  std::string username;
  std::string password;
  std::string host;       // Without an IPv6 address's brackets.
  int port = 0;           // 0 unless it is given.
  bool has_path = false;  // Or a query, or a fragment.
  std::string path;
};

std::optional<Address> parse_address(const std::string& url);

}  // namespace saccade::sink
