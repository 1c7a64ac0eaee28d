#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

// Finds passwords by where they stand, in text that may be mistyped and so was never read as one.
namespace saccade {

// Whether it is `password`, a word for the same, or a misspelling such as `pasword`.
bool is_password_word(std::string_view word);

// Whether the last word of a key, such as `sasl.password` or `token`, says that its value is
// secret.
bool is_secret_key(std::string_view key);

// A secret's key inside other text, such as "password:" or "token =".
struct SecretKey {
  std::string_view word;
  std::size_t value = 0;  // Where the text goes on after the sign.
};

// The first that starts the text or follows one of `after`, and is followed by one of `signs`.
std::optional<SecretKey> find_secret_key(std::string_view text, std::string_view after,
                                         std::string_view signs);

// Whether a URL's path or query names a user or gives a password, as in "?user=me&pwd=word".
bool has_login_parameter(std::string_view url);

// Whether it starts as a URL does, rightly or not: "rtsp:/", " 'RTSP//" or "http:".
bool starts_like_url(std::string_view text);

// One value that a person typed, such as "rtsp:/me:word@camera/1", "me:word@camera/1" or
// "password:word", with the secret masked. The caller knows whether a file has that name.
std::string without_password(std::string_view value);

// The same for each URL and word of a message. With `spares_files`, a word that names a file stays,
// which tells the reader that the file exists.
std::string without_passwords_in(std::string_view message, bool spares_files);

}  // namespace saccade
