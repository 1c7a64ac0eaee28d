#pragma once

#include <cstddef>
#include <functional>
#include <string_view>
#include <vector>

#include "base/timing/recorder.h"

namespace saccade::sink {

// About 110 MB of trace, which Perfetto still opens in a browser.
constexpr std::size_t trace_span_limit = 1'000'000;

// One row's spans in order, trimmed so that any two are apart or one is inside the other. A viewer
// drops those that are not, and a card's times are rounded. No span is lost.
std::vector<Span> nest(std::vector<Span> spans);

// Gives the timeline in Chrome's JSON trace format, in pieces that each end a line.
void write_trace(const Timeline& timeline, const std::function<void(std::string_view)>& write);

}  // namespace saccade::sink
