#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

namespace saccade::track {

// Which columns of a file of detections hold what. MOTChallenge's own, unless a heading differs.
struct MotLayout {
  // What the two columns for one axis are: a start and a size, two ends, or a centre and a size.
  enum class Form { start, ends, centre };

  struct Span {
    std::size_t first = 0;
    std::size_t second = 0;
    Form form = Form::start;

    friend bool operator==(const Span&, const Span&) = default;
  };

  std::size_t frame = 0;
  Span across{2, 4};
  Span down{3, 5};
  std::optional<std::size_t> score = 6;
  std::optional<std::size_t> id = 1;

  friend bool operator==(const MotLayout&, const MotLayout&) = default;
};

bool is_mot_heading(std::span<const std::string_view> columns);

// Throws UsageError with the problem alone, for the caller to place.
MotLayout read_mot_heading(std::span<const std::string_view> columns);

}  // namespace saccade::track
