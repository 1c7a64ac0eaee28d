#include "base/secrets/secrets.h"

#include <algorithm>
#include <array>

#include "base/secrets/passwords.h"
#include "base/secrets/secret_registry.h"
#include "base/text.h"

namespace saccade {
namespace {

constexpr std::string_view scheme_end = "://";

bool looks_secret(std::string_view key) {
  constexpr std::array<std::string_view, 12> words{"pass", "pwd",    "psw",   "token",
                                                   "key",  "secret", "auth",  "sig",
                                                   "cred", "user",   "login", "jwt"};
  const std::string lowered = lower_case(key);
  return is_password_word(key) ||
         std::any_of(words.begin(), words.end(),
                     [&](std::string_view word) { return lowered.find(word) != lowered.npos; });
}

// Where the first secret parameter's value starts. Some cameras take parameters in the path.
std::size_t find_secret(std::string_view text) {
  for (std::size_t sign = text.find('='); sign != text.npos; sign = text.find('=', sign + 1)) {
    const std::size_t start = sign == 0 ? 0 : text.find_last_of("/?&;=", sign - 1) + 1;
    if (looks_secret(text.substr(start, sign - start))) {
      return sign + 1;
    }
  }
  return text.npos;
}

// Where a password starts in the place of the port, as when its '@' is missing.
std::size_t find_false_port(std::string_view text) {
  constexpr std::size_t longest_port = 5;
  const std::string_view address = text.substr(0, text.find_first_of("/?#"));
  const std::size_t colon = address.find(':', address.starts_with('[') ? address.find(']') : 0);
  if (colon == text.npos) {
    return text.npos;
  }
  std::string_view port = address.substr(colon + 1);
  port.remove_suffix(port.ends_with('.') ? 1 : 0);  // The sentence's.
  const bool is_port =
      port.size() <= longest_port && port.find_first_not_of("0123456789") == port.npos;
  return is_port ? text.npos : colon + 1;
}

// Where the value starts of a key that has run into the URL, as in "/stream1 password:word".
std::size_t find_stray_key(std::string_view text) {
  const std::size_t start = std::min(text.find_first_of(" ?"), text.size());
  text.remove_prefix(start);
  const std::optional<SecretKey> key = find_secret_key(text, " ?&", ": ");
  return key && (text[key->value - 1] == ':' || is_password_word(key->word)) ? start + key->value
                                                                             : text.npos;
}

std::string without_authorization(std::string_view text) {
  constexpr std::string_view header = "authorization";
  const std::string lowered = lower_case(text);
  std::string shown;
  std::size_t copied = 0;
  for (std::size_t at = lowered.find(header); at != text.npos;
       at = lowered.find(header, std::max(at + 1, copied))) {
    const std::size_t colon = text.find_first_not_of("\"'", at + header.size());
    if (colon != text.npos && text[colon] == ':') {
      shown.append(text.substr(copied, colon + 1 - copied)).append(" ").append(secret_mask);
      copied = std::min(text.find_first_of("\r\n", colon), text.size());
    }
  }
  return shown.append(text.substr(copied));
}

}  // namespace

bool is_url(std::string_view text) {
  const std::size_t end = text.find(scheme_end);
  return end != text.npos && end > 0 &&
         lower_case(text.substr(0, end))
                 .find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789+-") == std::string::npos;
}

std::string without_credentials(std::string_view text) {
  const std::size_t scheme = text.find(scheme_end);
  if (scheme == text.npos) {
    return std::string(text);
  }
  std::string shown(text.substr(0, scheme + scheme_end.size()));
  text.remove_prefix(shown.size());
  // People paste passwords unescaped, so one may hold any of "@/?#": only the last '@' is safe.
  if (const std::size_t at = text.rfind('@'); at != text.npos) {
    if (std::min(find_secret(text), find_stray_key(text)) <= at) {
      return shown.append(secret_mask);
    }
    text.remove_prefix(at + 1);
  }
  // Nothing marks the end of these two.
  const std::size_t loose = std::min(find_false_port(text), find_stray_key(text));
  text = text.substr(0, loose);
  for (std::size_t value = find_secret(text); value != text.npos; value = find_secret(text)) {
    shown.append(text.substr(0, value)).append(secret_mask);
    text.remove_prefix(std::min(text.find('&', value), text.size()));
  }
  shown.append(text);
  return loose == text.npos || shown.ends_with(secret_mask) ? shown : shown.append(secret_mask);
}

Secret::Secret(std::string text) : text_(register_secret(std::move(text))) {}

const std::string& Secret::reveal() const {
  static const std::string none;
  return text_ ? *text_ : none;
}

std::string redact(std::string_view text, Author author) {
  // Secrets go first: one that holds a blank or "://" would mislead the search for URLs.
  return without_authorization(
      without_passwords_in(mask_secrets(text, author), /*spares_files=*/true));
}

std::string redact(std::string_view text) {
  return redact(text, Author::foreign);
}

}  // namespace saccade
