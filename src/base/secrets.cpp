#include "base/secrets.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace saccade {
namespace {

constexpr std::string_view scheme_end = "://";
constexpr std::string_view mask = "***";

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
      return shown.append(mask);
    }
    text.remove_prefix(at + 1);
  }
  for (std::size_t value = find_secret(text); value != text.npos; value = find_secret(text)) {
    shown.append(text.substr(0, value)).append(mask);
    text.remove_prefix(std::min(text.find('&', value), text.size()));
  }
  return shown.append(text);
}

Secret::Secret(std::string text) : text_(std::make_shared<const std::string>(std::move(text))) {}

const std::string& Secret::reveal() const {
  static const std::string none;
  return text_ ? *text_ : none;
}

std::string redact(std::string_view text) {
  return without_credentials(text);
}

}  // namespace saccade
