#include "sink/keys.h"

#include <fmt/core.h>

#include <cerrno>
#include <cmath>

#include "base/files.h"
#include "base/text.h"

namespace saccade::sink {
namespace {

constexpr std::string_view letters_and_digits =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";

void read_password(const Value& value, SinkOptions& options) {
  const std::optional<Address> address = parse_address(options.remote.url.reveal());
  if (options.remote.username.empty() && address) {
    options.remote.username = address->username;
  }
  if (options.remote.username.empty()) {
    value.refuse("it needs a username");
  }
  options.remote.password = Secret(secret_text(value));
}

std::filesystem::path tls_file(const Value& value, const SinkOptions& options) {
  const std::optional<Address> address = parse_address(options.remote.url.reveal());
  if (address && !address->scheme.ends_with('s')) {
    value.refuse(fmt::format("it needs a URL that starts with {}s://", address->scheme));
  }
  std::filesystem::path path = value.file_path();
  if (path.string().find("-----BEGIN") != std::string::npos) {
    value.refuse("expected a file's path, not its content");
  }
  if (std::error_code absent; is_directory(path, absent)) {
    value.refuse(fmt::format("{}: {}", path.string(), system_message(EISDIR)));
  }
  return path;
}

// One file may hold both.
void read_certificate(const Value& value, SinkOptions& options) {
  options.remote.tls.certificate = tls_file(value, options);
  options.remote.tls.key = options.remote.tls.certificate;
}

void read_key(const Value& value, SinkOptions& options) {
  if (options.remote.tls.certificate.empty()) {
    value.refuse("it needs cert_file");
  }
  options.remote.tls.key = tls_file(value, options);
}

}  // namespace

Fields joined(std::initializer_list<Fields> lists) {
  Fields fields;
  for (const Fields& list : lists) {
    fields.insert(fields.end(), list.begin(), list.end());
  }
  return fields;
}

bool is_word(std::string_view text, std::string_view also, std::size_t longest) {
  return !text.empty() && text.size() <= longest &&
         text.find_first_not_of(std::string(letters_and_digits).append(also)) == text.npos;
}

std::string secret_text(const Value& value) {
  if (value.is_scalar() && value.node().text.find('\0') != std::string::npos) {
    value.refuse("expected text without control characters");
  }
  return value.text();
}

// A value that came from a file often ends in a line end.
std::string one_line(const Value& value) {
  std::string text(trim(secret_text(value)));
  if (text.empty() || printable(text) != text) {
    value.refuse("expected one line of text");
  }
  return text;
}

std::vector<Value> secret_members(const Value& value) {
  if (value.is_scalar()) {
    value.refuse("expected keys and values, got text");
  }
  return value.members();
}

std::uint64_t read_megabytes(const Value& value, double least) {
  return std::llround(1e6 *
                      value.number(least, 1e6, fmt::format("a number from {} to 1000000", least)));
}

Address read_url(const Value& value, SinkOptions& options, const std::string& scheme) {
  const std::string url = one_line(value);
  const std::optional<Address> address = parse_address(url);
  if (!address || (address->scheme != scheme && address->scheme != scheme + "s")) {
    value.refuse(
        fmt::format("expected a URL that starts with {0}:// or {0}s://, with any special "
                    "characters percent-encoded",
                    scheme));
  }
  options.remote.url = Secret(url);
  if (!address->password.empty()) {
    options.remote.secrets.emplace_back(address->password);
  }
  return *address;
}

std::string_view missing_url(const SinkOptions& options) {
  return options.remote.url.empty() ? "a url" : "";
}

Fields login_fields() {
  return {
      {"username", [](const Value& in, SinkOptions& out) { out.remote.username = one_line(in); }},
      {"password", read_password},
      {"ca_file",
       [](const Value& in, SinkOptions& out) { out.remote.tls.authority = tls_file(in, out); }},
      {"cert_file", read_certificate},
      {"key_file", read_key},
  };
}

Fields spool_fields() {
  return {
      {"timeout",
       [](const Value& in, SinkOptions& out) {
         out.remote.timeout = in.number(0.1, 3600, "seconds, from 0.1 to 3600");
       }},
      {"spool_mb", [](const Value& in,
                      SinkOptions& out) { out.remote.spool_bytes = read_megabytes(in, 0.01); }},
  };
}

}  // namespace saccade::sink
