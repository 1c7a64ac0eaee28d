#pragma once

#include <fmt/core.h>

#include <boost/json/value.hpp>
#include <cmath>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "replay/masks.h"

// Reads the members of records and of COCO's files. Each function throws UsageError, which names
// the key, and leaves the place to its caller. Boost's parser is several times as fast as the one
// that the rest of Saccade uses for small documents.
namespace saccade::replay {

namespace json = boost::json;

constexpr double most_pixels = 1e7;

[[noreturn]] inline void expected(std::string_view key, std::string_view what) {
  throw UsageError(fmt::format("{}: expected {}", key, what));
}

// Null when it is missing.
inline const json::value& member(const json::value& parent, std::string_view key) {
  static const json::value missing;
  const json::value* found = parent.is_object() ? parent.get_object().if_contains(key) : nullptr;
  return found != nullptr ? *found : missing;
}

inline double as_number(const json::value& value, std::string_view key, double least, double most) {
  const double number = value.is_number() ? value.to_number<double>() : NAN;
  if (std::isnan(number) || number < least || number > most) {
    expected(key, fmt::format("a number from {} to {}", least, most));
  }
  return number;
}

inline double number_at(const json::value& parent, std::string_view key, double least,
                        double most) {
  return as_number(member(parent, key), key, least, most);
}

inline std::string_view text_at(const json::value& parent, std::string_view key) {
  const json::value& value = member(parent, key);
  if (!value.is_string()) {
    expected(key, "text");
  }
  return {value.get_string().data(), value.get_string().size()};
}

inline const json::array& as_list(const json::value& value, std::string_view key) {
  if (!value.is_array()) {
    expected(key, "a list");
  }
  return value.get_array();
}

template <typename Number>
std::vector<Number> as_numbers(const json::value& value, std::string_view key,
                               double most = most_pixels) {
  std::vector<Number> numbers;
  numbers.reserve(as_list(value, key).size());
  for (const json::value& each : value.get_array()) {
    numbers.push_back(static_cast<Number>(as_number(each, key, -most, most)));
  }
  return numbers;
}

// COCO's run lengths, compressed or not, for a picture of that size.
inline Mask as_mask(const json::value& value, int width, int height) {
  if (as_numbers<int>(member(value, "size"), "size") != std::vector{height, width}) {
    expected("size", fmt::format("the picture's height and width, [{}, {}]", height, width));
  }
  const json::value& counts = member(value, "counts");
  return mask_of_counts(width, height,
                        counts.is_string() ? decompress_counts(text_at(value, "counts"))
                                           : as_numbers<std::int64_t>(counts, "counts", 1e10));
}

}  // namespace saccade::replay
