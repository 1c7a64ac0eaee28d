#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "sink/descriptor.h"

// Reads back the lines of a JSON Lines or CSV output without parsing them, so that many gigabytes
// take seconds.
namespace saccade::sink {

constexpr std::string_view record_start = R"({"type":")";

// Shorter at the file's end, and empty when it cannot be read.
std::string read_at(const Descriptor& file, std::uint64_t offset, std::size_t length);

// Gets a line with its end, and returns whether to go on.
using LineVisitor = std::function<bool(std::string_view line, std::uint64_t offset)>;

// Returns what follows the last whole line. Returns nothing when the visitor has stopped, or a line
// is too long to be a record. Throws Error, which names the path.
std::optional<std::string> read_lines(const Descriptor& file, const std::filesystem::path& path,
                                      bool csv, const LineVisitor& visit);

// Whether the text starts as one of our records does. It may be cut short anywhere.
bool starts_like_record(std::string_view text);

// These three take a line that starts with `record_start`.
std::string_view type_of(std::string_view line);
// With its quotes. Empty for a record that is no source's.
std::string_view source_of(std::string_view line);
bool is_daemons_record(std::string_view line);

// As it is written, with any quotes.
std::string_view first_field(std::string_view row);
bool is_cameras_row(std::string_view row);

// Whether a row, with its line end, has so many columns and a frame's number in the second.
bool is_like_our_rows(std::string_view row, std::ptrdiff_t columns);

}  // namespace saccade::sink
