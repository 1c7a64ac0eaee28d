#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "bench/measurement.h"

// What a report's text, page and charts share.
namespace saccade::bench {

struct Summary {
  double median = 0;
  double least = 0;
  double most = 0;
};

// Of the finite samples. Nothing when there is none.
std::optional<Summary> summarise(const Figure& figure);

// 0 when it was not measured.
double median(const Figure& figure);

// To about three digits.
std::string rounded(double value);

// A figure as a table shows it: "55.2" and "±2%". One sample has no spread, and none is "-".
struct Cell {
  std::string value;
  std::string spread;
};

Cell cell_of(const Figure& figure);

constexpr std::string_view spread_explanation =
    "Figures are medians; ± is half the range of the repeats.";

// The table with every line holding the same figures in the same order, measured or not.
Table squared(const Table& table);

// Any bytes as text for HTML or SVG, between tags or in a quoted attribute.
std::string escaped(std::string_view text);

// A reader sees all of a pipeline's times in one unit. The JSON has its stages in microseconds.
Table in_milliseconds(Table table);

}  // namespace saccade::bench
