#include "video/network/stream_url.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <filesystem>

#include "base/encoding/percent_encoding.h"
#include "base/secrets/passwords.h"
#include "base/text.h"
#include "video/camera/camera_error.h"

namespace saccade::video {
namespace {

constexpr std::size_t npos = std::string_view::npos;

struct Scheme {
  std::string_view name;
  Protocol protocol;
  bool encrypted;
};

constexpr std::array<Scheme, 7> schemes{{{"rtsp", Protocol::rtsp, false},
                                         {"rtsps", Protocol::rtsp, true},
                                         {"http", Protocol::http, false},
                                         {"https", Protocol::http, true},
                                         {"rtmp", Protocol::rtmp, false},
                                         {"rtmps", Protocol::rtmp, true},
                                         {"srt", Protocol::srt, false}}};

constexpr std::string_view escaping_advice =
    "if the password holds any of @ / ? # %, give it as `password`, or percent-encode it";

struct Parts {
  std::string scheme;
  std::string_view user_info;
  std::string_view address;  // The host and the port.
  std::string_view rest;
};

[[noreturn]] void refuse(const std::string& cause) {
  throw CameraError(CameraFault::bad_url, cause);
}

Parts split(std::string_view url) {
  const std::size_t scheme_end = url.find("://");
  Parts parts{.scheme = lower_case(url.substr(0, scheme_end))};
  url = trim(url.substr(scheme_end == npos ? url.size() : scheme_end + 3));
  parts.address = url.substr(0, url.find_first_of("/?#"));
  parts.rest = url.substr(parts.address.size());
  if (const std::size_t at = parts.address.rfind('@'); at != npos) {
    parts.user_info = parts.address.substr(0, at);
    parts.address.remove_prefix(at + 1);
  }
  return parts;
}

const Scheme& find_scheme(const std::string& name) {
  const auto found = std::ranges::find(schemes, name, &Scheme::name);
  if (found == schemes.end()) {
    refuse(
        fmt::format("cannot read a URL that starts with {}://; use rtsp, rtsps, http, https, "
                    "rtmp, rtmps or srt, or a file's plain path",
                    printable(name.substr(0, 20))));
  }
  return *found;
}

bool is_alphanumeric(unsigned char letter) {
  return letter < 0x80 && std::isalnum(letter) != 0;
}

bool holds_only(std::string_view text, std::string_view signs) {
  return std::ranges::all_of(
      text, [&](char letter) { return is_alphanumeric(letter) || signs.find(letter) != npos; });
}

bool is_port(std::string_view text) {
  int port = 0;
  const char* end = text.data() + text.size();
  return std::from_chars(text.data(), end, port).ptr == end && port > 0 && port <= 65535;
}

std::string_view host_of(std::string_view address) {
  const bool bracketed = address.starts_with('[') && address.find(']') != npos;
  return address.substr(0, bracketed ? address.find(']') + 1 : address.find(':'));
}

void check_address(const Parts& parts, Protocol protocol) {
  const std::string_view host = host_of(parts.address);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  const std::string_view port = parts.address.substr(host.size());
  const bool good_host =
      bracketed ? host.size() > 2 && holds_only(host.substr(1, host.size() - 2), ":.%-_")
                : !host.empty() && holds_only(host, ".-_");
  const bool good_port =
      port.empty() ? protocol != Protocol::srt : port[0] == ':' && is_port(port.substr(1));
  const std::string_view path = parts.rest.substr(0, parts.rest.find('='));
  const bool cut_password = !good_host || !good_port
                                ? parts.rest.find('@') != npos
                                : !parts.user_info.empty() && path.find('@') != npos;
  if (cut_password) {
    refuse(fmt::format("the URL has an @ after what seems to be its host; {}", escaping_advice));
  }
  if (!good_host || host.size() > 253) {
    refuse("the URL has no valid host");
  }
  if (!good_port) {
    refuse("the URL needs a port from 1 to 65535");
  }
}

// As sparing as is safe, since libav takes only so many bytes.
std::string sparingly_encoded(std::string_view text) {
  std::string encoded;
  for (const char letter : text) {
    encoded += holds_only({&letter, 1}, "-._~!$&'()*,;=:")
                   ? std::string(1, letter)
                   : fmt::format("%{:02X}", static_cast<unsigned char>(letter));
  }
  return encoded;
}

struct Credentials {
  std::string username;
  std::string password;

  bool empty() const { return username.empty() && password.empty(); }
};

void hold(StreamUrl& url, std::string_view secret) {
  if (!secret.empty()) {
    url.secrets.emplace_back(std::string(secret));
  }
}

Credentials choose_credentials(const Parts& parts, const CameraOptions& options, StreamUrl& url) {
  const std::size_t colon = parts.user_info.find(':');
  const std::string_view written = colon == npos ? "" : parts.user_info.substr(colon + 1);
  Credentials own{percent_decoded(parts.user_info.substr(0, colon)), percent_decoded(written)};
  hold(url, written);
  hold(url, own.password);
  return {options.username.empty() ? own.username : options.username,
          options.password.empty() ? own.password : options.password.reveal()};
}

// libav does not decode these, and keeps 49 bytes of each.
std::string rtmp_user_info(const Credentials& given) {
  const std::string both = given.username + ':' + given.password;
  if (given.username.size() > 49 || given.password.size() > 49 ||
      both.find_first_of("/?#") != npos) {
    refuse(
        "for RTMP, a username or password is limited to 49 bytes, with none of / ? #; most "
        "servers take them in the URL's query instead");
  }
  return both;
}

void check_credentials(const Credentials& given) {
  if (given.username.find(':') != npos) {
    refuse("a username cannot hold a colon");
  }
  if ((given.username + given.password).find('\0') != npos) {
    refuse("a username or password cannot hold a NUL character");
  }
}

std::string user_info(const Credentials& given, StreamUrl& url) {
  check_credentials(given);
  if (url.protocol == Protocol::rtmp) {
    return rtmp_user_info(given);
  }
  hold(url, sparingly_encoded(given.password));
  std::string both = sparingly_encoded(given.username) + ':' + sparingly_encoded(given.password);
  constexpr std::size_t most = 1023;
  if (both.size() > most) {
    refuse(
        fmt::format("the username and password are too long: FFmpeg takes {} bytes of the two, "
                    "with a colon between them and most signs counted as three",
                    most));
  }
  return both;
}

void read_query(std::string_view rest, StreamUrl& url) {
  for (std::size_t sign = rest.find('='); sign != npos; sign = rest.find('=', sign + 1)) {
    const std::size_t start = rest.find_last_of("/?&;=", sign - 1) + 1;
    const std::string key = lower_case(rest.substr(start, sign - start));
    const std::string_view value = rest.substr(sign + 1, rest.find('&', sign) - sign - 1);
    if (key.find("pass") != npos || key.find("pwd") != npos || key.find("token") != npos) {
      hold(url, value);
    }
    if (url.protocol == Protocol::srt && key == "mode" && value != "caller") {
      refuse("an SRT source is called, not listened for: remove `mode` from the URL");
    }
  }
}

std::string checked_rest(std::string_view rest, Protocol protocol) {
  std::string escaped;
  for (const char letter : rest) {
    if (static_cast<unsigned char>(letter) < ' ' || letter == '\x7f') {
      refuse("the URL holds a control character");
    }
    escaped += letter == ' ' ? std::string("%20") : std::string(1, letter);
  }
  const std::size_t most = protocol == Protocol::http ? 2700 : 1000;
  if (escaped.size() > most) {
    refuse(fmt::format("the URL's path and query are limited to {} bytes", most));
  }
  return escaped;
}

// SRT has no users: a password that comes with one is meant for other sources.
void use_as_passphrase(const Credentials& given, StreamUrl& url) {
  if (!given.username.empty() || given.password.empty()) {
    return;
  }
  if (given.password.size() < 10 || given.password.size() > 79) {
    refuse("the password is SRT's passphrase, which has 10 to 79 bytes");
  }
  url.passphrase = Secret(given.password);
}

// Some cameras know their stream only by a URL with its port.
void read_rtsp_address(const Parts& parts, const Credentials& given, StreamUrl& url) {
  check_credentials(given);
  url.username = given.username;
  url.password = Secret(given.password);
  url.host = host_of(parts.address);
  const std::string_view port = parts.address.substr(url.host.size());
  url.port = !port.empty() ? std::stoi(std::string(port.substr(1))) : url.encrypted ? 322 : 554;
}

}  // namespace

StreamUrl parse_stream_url(const std::string& url, const CameraOptions& options) {
  const Parts parts = split(url);
  const Scheme& scheme = find_scheme(parts.scheme);
  check_address(parts, scheme.protocol);
  StreamUrl parsed{.protocol = scheme.protocol, .encrypted = scheme.encrypted};
  const Credentials given = choose_credentials(parts, options, parsed);
  read_query(parts.rest, parsed);
  parsed.has_credentials = !given.empty() || has_login_parameter(parts.rest);
  parsed.text = parts.scheme + "://";
  std::string address(parts.address);
  if (scheme.protocol == Protocol::rtsp) {
    read_rtsp_address(parts, given, parsed);
    address = fmt::format("{}:{}", parsed.host, parsed.port);
  } else if (scheme.protocol == Protocol::srt) {
    use_as_passphrase(given, parsed);
  } else if (!given.empty()) {
    parsed.text += user_info(given, parsed) + '@';
  }
  parsed.text.append(address).append(checked_rest(parts.rest, scheme.protocol));
  return parsed;
}

std::optional<StreamUrl> redirected(const StreamUrl& from, const std::string& location) {
  const bool has_own = !split(location).user_info.empty();
  try {
    StreamUrl next = parse_stream_url(
        location, has_own ? CameraOptions() : CameraOptions{from.username, from.password});
    const bool is_fit = next.protocol == Protocol::rtsp && (next.encrypted || !from.encrypted);
    return is_fit ? std::optional(std::move(next)) : std::nullopt;
  } catch (const CameraError&) {
    return std::nullopt;
  }
}

bool is_rtsp_url(const std::string& url) {
  const std::string scheme = split(url).scheme;
  return is_url(url) && (scheme == "rtsp" || scheme == "rtsps");
}

bool is_recording_url(const std::string& url) {
  constexpr std::array<std::string_view, 24> extensions{
      ".3gp",  ".avi", ".avif", ".bmp", ".gif", ".heic", ".heif", ".ivf",
      ".jpeg", ".jpg", ".m4v",  ".mkv", ".mov", ".mp4",  ".mpg",  ".mpeg",
      ".mxf",  ".ogv", ".png",  ".tif", ".wmv", ".tiff", ".webm", ".webp"};
  const Parts parts = split(url);
  const std::filesystem::path path = parts.rest.substr(0, parts.rest.find_first_of("?#"));
  return (parts.scheme == "http" || parts.scheme == "https") &&
         std::ranges::find(extensions, lower_case(path.extension().string())) != extensions.end();
}

}  // namespace saccade::video
