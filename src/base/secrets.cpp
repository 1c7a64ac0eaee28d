#include "base/secrets.h"

#include <algorithm>
#include <array>

#include "base/secret_registry.h"
#include "base/text.h"

namespace saccade {
namespace {

constexpr std::string_view scheme_end = "://";
constexpr std::string_view blanks = " \t\r\n";

bool looks_secret(std::string_view key) {
  constexpr std::array<std::string_view, 12> words{"pass", "pwd",    "psw",   "token",
                                                   "key",  "secret", "auth",  "sig",
                                                   "cred", "user",   "login", "jwt"};
  const std::string lowered = lower_case(key);
  return std::any_of(words.begin(), words.end(),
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

// Whether what follows "://" starts with a host alone, or with a host and a port, rather than with
// a user and a password that a blank has cut in two.
bool starts_with_host(std::string_view word) {
  if (word.starts_with('[')) {
    return true;
  }
  const std::size_t colon = word.find_first_of(":/");
  if (colon == word.npos || word[colon] == '/' || colon + 1 == word.size()) {
    return true;
  }
  const std::size_t port_end = word.find_first_not_of("0123456789", colon + 1);
  return port_end != word.npos && port_end > colon + 1 &&
         std::string_view("/:;,").find(word[port_end]) != word.npos;
}

// Of the URL whose part after "://" starts the text.
std::size_t url_length(std::string_view text) {
  text = text.substr(0, text.find_first_of("\r\n"));
  std::size_t end = std::min(text.find_first_of(blanks), text.size());
  const std::string_view before_next_url = text.substr(0, text.find(scheme_end, end));
  if (const std::size_t at = before_next_url.rfind('@');
      at != text.npos && at > end && !starts_with_host(text.substr(0, end))) {
    end = std::min(text.find_first_of(blanks, at), text.size());
  }
  // The sentence's own punctuation.
  return text.substr(0, end).find_last_not_of("\"'):,;>") + 1;
}

std::string without_url_credentials(std::string_view text) {
  std::string shown;
  for (std::size_t start = text.find(scheme_end); start != text.npos;
       start = text.find(scheme_end)) {
    const std::size_t size = scheme_end.size() + url_length(text.substr(start + scheme_end.size()));
    shown.append(text.substr(0, start)).append(without_credentials(text.substr(start, size)));
    text.remove_prefix(start + size);
  }
  return shown.append(text);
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
    if (find_secret(text) <= at) {
      return shown.append(secret_mask);
    }
    text.remove_prefix(at + 1);
  }
  for (std::size_t value = find_secret(text); value != text.npos; value = find_secret(text)) {
    shown.append(text.substr(0, value)).append(secret_mask);
    text.remove_prefix(std::min(text.find('&', value), text.size()));
  }
  return shown.append(text);
}

Secret::Secret(std::string text) : text_(register_secret(std::move(text))) {}

const std::string& Secret::reveal() const {
  static const std::string none;
  return text_ ? *text_ : none;
}

std::string redact(std::string_view text, Author author) {
  // Secrets go first: one that holds a blank or "://" would mislead the search for URLs.
  return without_authorization(without_url_credentials(mask_secrets(text, author)));
}

std::string redact(std::string_view text) {
  return redact(text, Author::foreign);
}

}  // namespace saccade
