#pragma once

#include <cstddef>
#include <string>

#include "bench/measurement.h"

// Each chart is one <svg> element that is also a whole SVG file, or empty with nothing to draw.
namespace saccade::bench {

std::string table_chart(const Table& table);

constexpr std::size_t most_timeline_rows = 20;
constexpr std::size_t most_timeline_spans = 1200;

// A stretch from the middle of the run, short enough for single batches to be seen.
std::string timeline_chart(const Timeline& timeline);

}  // namespace saccade::bench
