#include <arpa/inet.h>
#include <fmt/core.h>

#include <charconv>

#include "config/sections.h"

namespace saccade::config {
namespace {

constexpr std::string_view name_letters = "abcdefghijklmnopqrstuvwxyz0123456789.-_";

bool is_host_name(std::string_view text) {
  return !text.empty() && text.find_first_not_of(name_letters) == text.npos;
}

bool read_port(std::string_view text, int& port) {
  const char* end = text.data() + text.size();
  const auto [stop, fault] = std::from_chars(text.data(), end, port);
  return fault == std::errc() && stop == end && port >= 0 && port <= 65535;
}

bool read_host(const std::string& text, std::string& host) {
  if (text.starts_with('[') && text.ends_with(']')) {
    host = text.substr(1, text.size() - 2);
    return host.find(':') != host.npos && is_address(host);
  }
  host = text.empty() ? "0.0.0.0" : text;
  return is_host_name(host);
}

void read_listen(const Value& value, HttpOptions& options) {
  constexpr std::string_view expected =
      "auto, off, or HOST:PORT such as 127.0.0.1:8470 or \"[::1]:8470\"";
  const std::string given = lower_case(trim(value.text(expected)));
  if (given == "auto") {
    options.mode = HttpOptions::Mode::automatic;
    return;
  }
  if (given == "off" || given == "false" || given == "no") {
    options.mode = HttpOptions::Mode::off;
    return;
  }
  options.mode = HttpOptions::Mode::on;
  if (given == "on" || given == "true" || given == "yes") {
    return;
  }
  // A port alone is on loopback.
  const std::size_t colon = given.rfind(':');
  if (!read_port(std::string_view(given).substr(colon + 1), options.port) ||
      (colon != given.npos && !read_host(given.substr(0, colon), options.host))) {
    value.mismatch(expected);
  }
}

// Its messages never show the value.
void read_token(const Value& value, HttpOptions& options) {
  const std::string token = value.is_scalar() ? std::string(trim(value.expanded())) : "";
  if (token.empty()) {
    value.refuse("the token is empty; make one with `openssl rand -hex 24`, or remove the key");
  }
  if (token.size() > 1024 ||
      !std::ranges::all_of(token, [](char letter) { return letter >= ' ' && letter <= '~'; })) {
    value.refuse("expected at most 1024 printable ASCII characters, which a header can carry");
  }
  options.token = Secret(token);
}

std::vector<Value> one_or_more(const Value& value) {
  return value.is_scalar() ? std::vector{value} : value.items();
}

void read_hosts(const Value& value, HttpOptions& options) {
  constexpr std::string_view expected = "a host name without a port, such as video.example.com";
  options.allowed_hosts.clear();
  for (const Value& item : one_or_more(value)) {
    const std::string name = lower_case(trim(item.text(expected)));
    if (!is_host_name(name) && name != "*") {
      item.mismatch(expected);
    }
    options.allowed_hosts.push_back(name);
  }
}

void read_schemes(const Value& value, HttpOptions& options) {
  constexpr std::string_view expected = "a URL scheme, such as rtsp or https";
  options.allowed_schemes.clear();
  for (const Value& item : one_or_more(value)) {
    std::string scheme = lower_case(trim(item.text(expected)));
    if (scheme.ends_with("://")) {
      scheme.resize(scheme.size() - 3);
    }
    if (scheme.find(':') != scheme.npos || !is_url(scheme + "://")) {
      item.mismatch(expected);
    }
    if (scheme == "file") {
      item.refuse("files are allowed by their folder: use http.allowed_folders");
    }
    options.allowed_schemes.push_back(scheme);
  }
}

void read_folders(const Value& value, HttpOptions& options) {
  options.allowed_folders.clear();
  for (const Value& item : one_or_more(value)) {
    options.allowed_folders.push_back(item.file_path());
  }
}

std::size_t read_count(const Value& value, std::int64_t least, std::int64_t most) {
  return value.integer(least, most, fmt::format("a whole number from {} to {}", least, most));
}

Fields<HttpOptions> http_fields() {
  return {
      {"listen", read_listen},
      {"token", read_token},
      {"allow_unauthenticated",
       [](const Value& in, HttpOptions& out) { out.allow_unauthenticated = in.boolean(); }},
      {"allowed_hosts", read_hosts},
      {"allowed_schemes", read_schemes},
      {"allowed_folders", read_folders},
      {"max_sources",
       [](const Value& in, HttpOptions& out) {
         out.max_sources = read_count(in, 0, pipeline::camera_limit);
       }},
      {"max_body_kb",
       [](const Value& in, HttpOptions& out) { out.max_body_kb = read_count(in, 1, 4000); }},
      {"max_clients",
       [](const Value& in, HttpOptions& out) { out.max_clients = read_count(in, 4, 10'000); }},
      {"max_streams",
       [](const Value& in, HttpOptions& out) { out.max_streams = read_count(in, 0, 10'000); }},
      {"timeout",
       [](const Value& in, HttpOptions& out) {
         out.timeout = in.number(0.1, 3600, "0.1 to 3600 seconds");
       }},
  };
}

}  // namespace

bool is_address(const std::string& host) {
  in6_addr address{};
  return inet_pton(AF_INET, host.c_str(), &address) == 1 ||
         inet_pton(AF_INET6, host.c_str(), &address) == 1;
}

bool is_loopback(const std::string& host) {
  in6_addr address{};
  if (inet_pton(AF_INET6, host.c_str(), &address) == 1) {
    return IN6_IS_ADDR_LOOPBACK(&address);
  }
  return host == "localhost" || (host.starts_with("127.") && is_address(host));
}

void read_http(const Value& value, Config& config) {
  HttpOptions& options = config.http;
  read_fields(value, http_fields(), options);
  if (is_loopback(options.host) || !options.token.empty() || options.allow_unauthenticated) {
    return;
  }
  for (const Value& member : value.members()) {
    if (lower_case(member.node().key) == "listen") {
      member.refuse(fmt::format(
          "other machines can reach {}, and so watch and change the cameras: set http.token, or "
          "http.allow_unauthenticated: true on a network that you trust",
          options.host));
    }
  }
}

std::vector<std::string> http_keys() {
  return keys_under("http.", http_fields());
}

}  // namespace saccade::config
