#include "server/http/guard.h"

#include <fmt/core.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/encoding/sha256.h"
#include "base/text.h"

namespace saccade::server {
namespace {

using std::chrono::system_clock;

constexpr std::time_t session_seconds = std::time_t{30} * 24 * 3600;

// Hashing first hides the length too.
bool equal_in_constant_time(std::string_view one, std::string_view other) {
  const std::string first = sha256(one);
  const std::string second = sha256(other);
  return CRYPTO_memcmp(first.data(), second.data(), first.size()) == 0;
}

std::string host_name(std::string_view host) {
  if (host.starts_with('[')) {
    return std::string(host.substr(1, host.find(']') - 1));
  }
  std::string name = lower_case(host.substr(0, host.find(':')));
  if (name.ends_with('.')) {
    name.pop_back();
  }
  return name;
}

// Cookies know no ports, and two daemons on one machine must not replace each other's.
std::string cookie_name(const Request& request) {
  return "saccade_" + sha256(lower_case(request.header("host"))).substr(0, 8);
}

std::string signed_session(const Secret& token, std::time_t end) {
  const std::string& key = token.reveal();
  const std::string message = fmt::format("saccade session until {}", end);
  std::array<unsigned char, 32> digest{};
  if (HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
           reinterpret_cast<const unsigned char*>(message.data()), message.size(), digest.data(),
           nullptr) == nullptr) {
    throw Error("cannot sign the session");
  }
  std::string value = fmt::format("{}.", end);
  for (const unsigned char byte : digest) {
    value += fmt::format("{:02x}", byte);
  }
  return value;
}

std::optional<std::string_view> bearer(const Request& request) {
  constexpr std::string_view scheme = "bearer ";
  const std::string_view given = request.header("authorization");
  if (lower_case(given.substr(0, scheme.size())) != scheme) {
    return std::nullopt;
  }
  return trim(given.substr(scheme.size()));
}

bool has_session(const Request& request, const Secret& token, system_clock::time_point now) {
  const std::string start = cookie_name(request) + "=";
  const std::string_view cookies = request.header("cookie");
  const std::size_t found = cookies.find(start);
  if (found == cookies.npos) {
    return false;
  }
  const std::size_t from = found + start.size();
  const std::string_view value = cookies.substr(from, cookies.find(';', from) - from);
  std::time_t end = 0;
  std::from_chars(value.data(), value.data() + value.size(), end);
  return end > system_clock::to_time_t(now) &&
         equal_in_constant_time(value, signed_session(token, end));
}

std::string cookie(const Request& request, std::string_view value, std::time_t seconds) {
  // With no Path it is for the folder of the request, which holds behind a proxy's prefix too.
  return fmt::format("{}={}; Max-Age={}; HttpOnly; SameSite=Strict{}", cookie_name(request), value,
                     seconds, request.header("origin").starts_with("https:") ? "; Secure" : "");
}

}  // namespace

void check_host(const Request& request, const config::HttpOptions& options) {
  const std::string name = host_name(request.header("host"));
  const auto listed = [&](std::string_view wanted) {
    return std::ranges::count(options.allowed_hosts, wanted) > 0;
  };
  // A page under another name has neither the token nor the cookie. Without `http.token`, the
  // owner's browser would need neither.
  const bool any = listed("*") || (!options.token.empty() && options.allowed_hosts.empty());
  if (!any && !name.empty() && name != "localhost" && name != options.host && !listed(name) &&
      !config::is_address(name)) {
    throw HttpError(403, fmt::format("this server does not answer to the name {}; use its address, "
                                     "or add the name to http.allowed_hosts",
                                     printable(name.substr(0, 255))));
  }
}

void check_origin(const Request& request) {
  const std::string_view site = request.header("sec-fetch-site");
  const std::string origin = lower_case(request.header("origin"));
  const std::string host = lower_case(request.header("host"));
  // The browser's own word holds behind a proxy that rewrites Host, but plain HTTP lacks it.
  const bool same =
      site.empty() ? origin.empty() || origin == "http://" + host || origin == "https://" + host
                   : site == "same-origin" || site == "none";
  if (!same) {
    throw HttpError(403, "a page on another origin cannot use this API");
  }
}

bool needs_token(const Request& request, const config::HttpOptions& options) {
  const bool is_trusted = request.peer == Peer::owner || options.allow_unauthenticated;
  return !options.token.empty() || !is_trusted;
}

bool bears_token(const Request& request, const Secret& token) {
  const std::optional<std::string_view> given = bearer(request);
  return given && !token.empty() && equal_in_constant_time(*given, token.reveal());
}

void check_token(const Request& request, const Secret& token, system_clock::time_point now) {
  if (bearer(request)) {
    if (!bears_token(request, token)) {
      throw HttpError(401, "the token is wrong");
    }
  } else if (token.empty() || !has_session(request, token, now)) {
    throw HttpError(401,
                    "send the token in the header Authorization: Bearer; it is the config's "
                    "http.token, or else in the file `token` of the daemon's state folder");
  }
}

void check_json_type(const Request& request) {
  const std::string_view given = request.header("content-type");
  const std::string type = lower_case(trim(given.substr(0, given.find(';'))));
  if (type != "application/json" && type != "application/merge-patch+json") {
    throw HttpError(415,
                    "send JSON with the header Content-Type: application/json; with curl, write "
                    "--json in place of -d, or add -H 'Content-Type: application/json'");
  }
}

std::string session_cookie(const Request& request, const Secret& token,
                           system_clock::time_point now) {
  const std::time_t end = system_clock::to_time_t(now) + session_seconds;
  return cookie(request, signed_session(token, end), session_seconds);
}

std::string ended_session_cookie(const Request& request) {
  return cookie(request, "", 0);
}

}  // namespace saccade::server
