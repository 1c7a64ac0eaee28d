#include "base/secrets/passwords.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/secrets/secret_registry.h"
#include "base/secrets/secrets.h"
#include "base/text.h"

namespace saccade {
namespace {

constexpr std::size_t npos = std::string_view::npos;
constexpr std::string_view scheme_end = "://";
constexpr std::string_view blanks = " \t\r\n";
constexpr std::string_view punctuation = "\"'`):,;>";  // That may follow a word in a sentence.
constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

// Of a scheme, with the quotes or blanks before it and the signs after it. 0 for none.
std::size_t scheme_length(std::string_view text) {
  constexpr std::array<std::string_view, 13> schemes{"rtsp", "rtsps", "rstp", "http", "https",
                                                     "rtmp", "rtmps", "srt",  "mqtt", "mqtts",
                                                     "udp",  "tcp",   "rtp"};
  const std::size_t start = std::min(text.find_first_of(letters), text.size());
  const std::size_t end = std::min(text.find_first_not_of(letters, start), text.size());
  const std::size_t rest = std::min(text.find_first_not_of(":;/\\ ", end), text.size());
  const std::string_view signs = text.substr(end, rest - end);
  // "http/" may be a folder.
  const bool is_scheme =
      text.substr(0, start).find_first_of("0123456789:/") == npos &&
      std::ranges::count(schemes, lower_case(text.substr(start, end - start))) > 0 &&
      (signs.find_first_of(":;") != npos || signs.find("//") != npos);
  return is_scheme ? rest : 0;
}

// Such as "12:30@door.mp4", where "12:30@door.example" would be a host.
bool is_file_name(std::string_view text) {
  constexpr std::array<std::string_view, 16> extensions{
      ".mp4", ".mkv", ".avi",  ".mov",  ".ts",  ".webm", ".h264", ".h265",
      ".jpg", ".png", ".jpeg", ".onnx", ".csv", ".json", ".yaml", ".jsonl"};
  const std::string lowered = lower_case(text);
  return text.find_first_of("/?") == npos &&
         std::ranges::any_of(extensions, [&](auto end) { return lowered.ends_with(end); });
}

// Whether it starts with an IPv4 address, or with a host and a port.
bool starts_with_address(std::string_view text) {
  const std::string_view host = text.substr(0, text.find('/'));
  const std::size_t last = host.find_last_not_of("0123456789.");
  return last == npos ? std::ranges::count(host, '.') == 3
                      : host[last] == ':' && last + 1 < host.size();
}

// Whether what stands before its last '@' is a user and a password, in text that has no scheme.
bool has_login(std::string_view text) {
  const std::size_t at = text.rfind('@');
  if (at == npos || is_file_name(text.substr(at + 1))) {
    return false;
  }
  const std::string_view before = text.substr(0, at);
  return before.find_first_of(":;") != npos || before.find("//") != npos ||
         starts_with_address(text.substr(at + 1));
}

std::string without_secret_value(std::string_view text) {
  const std::optional<SecretKey> key =
      find_secret_key(text, " \"'{[,.-_/?&;", is_file_name(text) ? ":=" : ":= ");
  if (!key || key->value == text.size()) {
    return std::string(text);
  }
  return std::string(text.substr(0, key->value)).append(secret_mask);
}

// Whether what follows "://" starts with a host alone, or with a host and a port, rather than with
// a user and a password that a blank has cut in two.
bool starts_with_host(std::string_view word) {
  if (word.starts_with('[')) {
    return true;
  }
  const std::size_t colon = word.find_first_of(":/");
  if (colon == npos || word[colon] == '/' || colon + 1 == word.size()) {
    return true;
  }
  const std::size_t port_end = word.find_first_not_of("0123456789", colon + 1);
  return port_end != npos && port_end > colon + 1 &&
         std::string_view("/:;,").find(word[port_end]) != npos;
}

// Of the URL whose part after "://" starts the text.
std::size_t url_length(std::string_view text) {
  text = text.substr(0, text.find_first_of("\r\n"));
  std::size_t end = std::min(text.find_first_of(blanks), text.size());
  const std::string_view before_next_url = text.substr(0, text.find(scheme_end, end));
  if (const std::size_t at = before_next_url.rfind('@');
      at != npos && at > end && !starts_with_host(text.substr(0, end))) {
    end = std::min(text.find_first_of(blanks, at), text.size());
  }
  // The sentence's own punctuation.
  return text.substr(0, end).find_last_not_of(punctuation) + 1;
}

std::string without_url_credentials(std::string_view text) {
  std::string shown;
  for (std::size_t start = text.find(scheme_end); start != npos; start = text.find(scheme_end)) {
    const std::size_t size = scheme_end.size() + url_length(text.substr(start + scheme_end.size()));
    shown.append(text.substr(0, start)).append(without_credentials(text.substr(start, size)));
    text.remove_prefix(start + size);
  }
  return shown.append(text);
}

// A blank in the password does not end a word that has begun as a URL.
std::size_t word_length(std::string_view text) {
  if (std::string_view("\"'`(<").find(text.front()) != npos) {
    return 1;
  }
  const std::string_view word = text.substr(0, text.find_first_of(blanks));
  const std::size_t scheme = scheme_length(word);
  if (scheme > 0 && scheme < word.size()) {
    return scheme + url_length(text.substr(scheme));
  }
  const std::size_t last = word.find_last_not_of(punctuation);
  return last == npos ? word.size() : last + 1;
}

std::string shown_word(std::string_view word, bool spares_files) {
  const std::size_t sign = word.find_first_of(":@=");
  const std::size_t url = word.find(scheme_end);
  // A true URL is left to without_url_credentials(), and mask_secrets() has done the last kind.
  if (sign == npos || (url != npos && url == word.find_first_of(":@")) ||
      word.find(":***@") != npos) {
    return std::string(word);
  }
  std::string shown = without_password(word);
  std::error_code absent;
  return spares_files && shown != word && std::filesystem::exists(word, absent) ? std::string(word)
                                                                                : shown;
}

}  // namespace

bool is_password_word(std::string_view word) {
  constexpr std::string_view right = "password";
  const std::string given = lower_case(word);
  if (given == "pwd" || given == "passphrase" || given.ends_with(right)) {
    return true;
  }
  const auto shared = std::ranges::count_if(
      std::string_view("pasword"), [&](char letter) { return given.find(letter) != npos; });
  const auto foreign =
      std::ranges::count_if(given, [&](char letter) { return right.find(letter) == npos; });
  return given.size() <= right.size() + 2 && foreign <= 1 &&
         (shared >= 6 || (shared == 5 && given.starts_with("passw")));
}

bool is_secret_key(std::string_view key) {
  const std::string word = lower_case(key.substr(key.find_last_not_of(letters) + 1));
  return is_password_word(word) || word == "pass" || word == "pw" || word == "token" ||
         word == "secret";
}

std::optional<SecretKey> find_secret_key(std::string_view text, std::string_view after,
                                         std::string_view signs) {
  for (std::size_t start = text.find_first_of(letters); start != npos;) {
    const std::size_t end = std::min(text.find_first_not_of(letters, start), text.size());
    const std::string_view word = text.substr(start, end - start);
    if ((start == 0 || after.find(text[start - 1]) != npos) && is_secret_key(word)) {
      for (const std::size_t sign : {text.find_first_not_of(" \t\"'", end), end}) {
        if (sign < text.size() && signs.find(text[sign]) != npos) {
          return SecretKey{word, sign + 1};
        }
      }
    }
    start = text.find_first_of(letters, end);
  }
  return std::nullopt;
}

bool has_login_parameter(std::string_view url) {
  constexpr std::array<std::string_view, 6> words{"pass", "pwd", "psw", "user", "usr", "login"};
  for (std::size_t sign = url.find('=', 1); sign != npos; sign = url.find('=', sign + 1)) {
    const std::size_t start = url.find_last_of("/?&;=", sign - 1) + 1;
    const std::string key = lower_case(url.substr(start, sign - start));
    if (key == "pw" || key == "auth" ||
        std::ranges::any_of(words, [&](auto word) { return key.find(word) != npos; })) {
      return true;
    }
  }
  return false;
}

bool starts_like_url(std::string_view text) {
  return scheme_length(text) > 0;
}

std::string without_password(std::string_view value) {
  if (is_url(value)) {
    return without_credentials(value);
  }
  const std::size_t scheme = scheme_length(value);
  const std::string_view rest = value.substr(scheme);
  const bool has_query = rest.find('=', rest.find('?')) != npos;
  if (scheme == 0 && !has_query && !has_login(rest)) {
    return without_secret_value(rest);
  }
  // The mask shows that something was there, and keeps the text from naming another file.
  const std::string place = without_credentials(std::string(scheme_end).append(rest));
  std::string shown(value.substr(0, scheme));
  if (rest.find('@') != npos && !place.ends_with(std::string(scheme_end).append(secret_mask))) {
    shown.append(secret_mask).append("@");
  }
  return shown.append(place, scheme_end.size());
}

std::string without_passwords_in(std::string_view message, bool spares_files) {
  std::string shown;
  while (!message.empty()) {
    const std::size_t length = std::max<std::size_t>(word_length(message), 1);
    shown += shown_word(message.substr(0, length), spares_files);
    message.remove_prefix(length);
  }
  return without_url_credentials(shown);
}

}  // namespace saccade
