#include "sink/records/record_lines.h"

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/error.h"
#include "base/files.h"
#include "sink/records/csv.h"

namespace saccade::sink {
namespace {

// A line end between quotes is part of a field.
std::size_t find_row_end(std::string_view text) {
  std::size_t quotes = 0;
  for (std::size_t start = 0, end = 0; (end = text.find('\n', start)) != text.npos;
       start = end + 1) {
    quotes += std::count(text.begin() + start, text.begin() + end, '"');
    if (quotes % 2 == 0) {
      return end;
    }
  }
  return text.npos;
}

}  // namespace

std::string read_at(const Descriptor& file, std::uint64_t offset, std::size_t length) {
  std::string bytes(length, '\0');
  bytes.resize(std::max<ssize_t>(pread(file.get(), bytes.data(), length, offset), 0));
  return bytes;
}

std::optional<std::string> read_lines(const Descriptor& file, const std::filesystem::path& path,
                                      bool csv, const LineVisitor& visit) {
  constexpr std::size_t block_bytes = std::size_t{1} << 20;
  constexpr std::size_t longest_line = std::size_t{1} << 24;
  std::string buffer;
  for (std::uint64_t offset = 0; buffer.size() <= longest_line;) {
    const std::size_t kept = buffer.size();
    buffer.resize(kept + block_bytes);
    const ssize_t count = pread(file.get(), &buffer[kept], block_bytes, offset + kept);
    if (count < 0) {
      const std::string cause = system_message(errno);
      throw Error(path.string() + ": cannot read: " + cause);
    }
    buffer.resize(kept + count);
    if (count == 0) {
      return buffer;
    }
    std::string_view rest = buffer;
    for (std::size_t end = 0; (end = csv ? find_row_end(rest) : rest.find('\n')) != rest.npos;) {
      if (!visit(rest.substr(0, end + 1), offset)) {
        return std::nullopt;
      }
      offset += end + 1;
      rest.remove_prefix(end + 1);
    }
    buffer.erase(0, buffer.size() - rest.size());
  }
  return std::nullopt;
}

bool starts_like_record(std::string_view text) {
  constexpr std::array<std::string_view, 5> starts{
      R"({"type":"frame","source":")", R"({"type":"event","source":")",
      R"({"type":"source","source":")", R"({"type":"run","id":")", R"({"type":"model","model":{)"};
  return std::ranges::any_of(starts, [&](std::string_view start) {
    return text.starts_with(start) || start.starts_with(text);
  });
}

std::string_view type_of(std::string_view line) {
  line.remove_prefix(record_start.size());
  return line.substr(0, line.find('"'));
}

std::string_view source_of(std::string_view line) {
  constexpr std::string_view key = R"(","source":)";
  line.remove_prefix(record_start.size() + type_of(line).size());
  if (!line.starts_with(key)) {
    return {};
  }
  line.remove_prefix(key.size());
  std::size_t at = 1;
  while (at < line.size() && line[at] != '"') {
    at += line[at] == '\\' ? 2 : 1;
  }
  return line.substr(0, at + 1);
}

// Text has its quotes escaped, so only a tag could be taken for one of these keys.
bool is_daemons_record(std::string_view line) {
  const std::string_view type = type_of(line);
  if (type == "frame") {
    // A camera's has its `time`, which is quoted, just before `width`. A recording's comes later.
    const std::size_t width = line.find(R"(,"width":)");
    return width != line.npos && line[width - 1] == '"';
  }
  if (type == "source") {
    return line.find(R"(,"time":")") < line.find(R"(,"tags":{)");
  }
  return type == "run" && line.find(R"(,"daemon":true)") != line.npos;
}

std::string_view first_field(std::string_view row) {
  bool quoted = false;
  for (std::size_t at = 0; at < row.size(); ++at) {
    quoted ^= row[at] == '"';
    if (row[at] == ',' && !quoted) {
      return row.substr(0, at);
    }
  }
  return {};
}

// A camera's has a bare `time`. A recording's is empty, or in quotes.
bool is_cameras_row(std::string_view row) {
  constexpr int columns_before_time = 3;
  for (int column = 0; column < columns_before_time && !row.empty(); ++column) {
    row.remove_prefix(first_field(row).size() + 1);
  }
  return first_field(row).ends_with('Z');
}

bool is_like_our_rows(std::string_view row, std::ptrdiff_t columns) {
  bool quoted = false;
  for (const char letter : row) {
    quoted ^= letter == '"';
    columns -= letter == ',' && !quoted ? 1 : 0;
  }
  const std::string_view frame = first_field(row.substr(first_field(row).size() + 1));
  return columns == 1 && row.ends_with(csv_line_end) && !frame.empty() &&
         frame.find_first_not_of("0123456789") == frame.npos;
}

}  // namespace saccade::sink
