#pragma once

#include <string>

#include "sink/history/query.h"

// The history's pages as JSON and as CSV.
namespace saccade::sink::history {

std::string text_of(Cursor cursor);
std::optional<Cursor> parse_cursor(std::string_view text);

std::string json_of(const EventPage& page);
std::string json_of(const CountPage& page);
std::string json_of(const HeatMap& map);

std::string csv_of(const EventPage& page);
std::string csv_of(const CountPage& page);

}  // namespace saccade::sink::history
