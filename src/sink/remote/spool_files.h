#pragma once

#include <cerrno>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "sink/descriptor.h"

// What is in a spool's folder, read without changing it. For Spool, and for those who look at
// spools that they do not have open. Faults are Errors.
namespace saccade::sink::spool_files {

constexpr std::string_view header = "saccade spool 1\n";

struct Segment {
  std::uint64_t number = 0;
  std::uint64_t start = 0;  // Of the first message that has not been delivered.
  std::uint64_t end = 0;    // Of the last whole line.
  std::int64_t messages = 0;
  bool damaged = false;
  std::shared_ptr<Descriptor> file;  // While it is being written or read.
};

struct Contents {
  std::deque<Segment> segments;
  std::uint64_t next_number = 1;
};

// Refuses a spool of a newer format.
Contents read_contents(const std::filesystem::path& folder);

// Whether a Spool has it open, in this process or another.
bool is_in_use(const std::filesystem::path& folder);

// An annex is a spool beside a sink's own, `NAME+1` for `NAME`, whose messages are to join it.
std::filesystem::path annex_path(const std::filesystem::path& folder, int number);
std::vector<std::filesystem::path> annexes_of(const std::filesystem::path& folder);
std::string owner_of(const std::filesystem::path& folder);

// The folders in `spools`, in order. None when it cannot be read.
std::set<std::filesystem::path> list_folders(const std::filesystem::path& spools);

std::filesystem::path cursor_path(const std::filesystem::path& folder);
std::filesystem::path segment_path(const std::filesystem::path& folder, std::uint64_t number);
std::string cursor_line(const Segment& front);

// At least one whole line, unless the file ends first.
std::string read_lines(const Descriptor& file, std::uint64_t start, std::uint64_t end,
                       std::size_t length, const std::filesystem::path& path);

[[noreturn]] void fail(const std::filesystem::path& path, std::string_view action,
                       int code = errno);

}  // namespace saccade::sink::spool_files
