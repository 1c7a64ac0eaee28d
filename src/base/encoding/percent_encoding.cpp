#include "base/encoding/percent_encoding.h"

#include <curl/curl.h>

#include <memory>
#include <new>

namespace saccade {
namespace {

auto owned(char* text) {
  if (text == nullptr) {
    throw std::bad_alloc();
  }
  return std::unique_ptr<char, decltype(&curl_free)>(text, curl_free);
}

}  // namespace

// Given a length of 0, libcurl reads up to a NUL. So both of these pass it a terminated copy.
std::string percent_decoded(std::string_view text) {
  int size = 0;
  const auto decoded = owned(
      curl_easy_unescape(nullptr, std::string(text).c_str(), static_cast<int>(text.size()), &size));
  return {decoded.get(), static_cast<std::size_t>(size)};
}

std::string percent_encoded(std::string_view text) {
  return owned(curl_easy_escape(nullptr, std::string(text).c_str(), static_cast<int>(text.size())))
      .get();
}

}  // namespace saccade
