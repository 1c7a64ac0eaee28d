#include "track/mot.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <tuple>

#include "base/error.h"
#include "base/text.h"
#include "track/analyser.h"

namespace saccade::track {
namespace {

constexpr std::array<std::string_view, 7> column_names{"frame", "id",     "left", "top",
                                                       "width", "height", "score"};
constexpr double coordinate_limit = 1e7;

using Columns = std::array<std::string_view, column_names.size()>;

bool is_blank(char letter) {
  return letter == ' ' || letter == '\t';
}

std::string_view take_line(std::string_view& text) {
  const std::size_t end =
      std::ranges::find_if(text, [](char letter) { return letter == '\n' || letter == '\r'; }) -
      text.begin();
  const std::string_view line = text.substr(0, end);
  text.remove_prefix(std::min(text.size(), end + (text.substr(end, 2) == "\r\n" ? 2 : 1)));
  return line;
}

// At commas, semicolons or runs of blanks. A line with semicolons may have decimal commas, so
// there a comma separates nothing. Returns how many it found.
std::size_t split_columns(std::string_view line, Columns& columns) {
  const char separator = line.find(';') == line.npos ? ',' : ';';
  std::size_t count = 0;
  for (std::size_t at = 0; count < columns.size() && at < line.size();) {
    const auto skip_blanks = [&] {
      while (at < line.size() && is_blank(line[at])) {
        ++at;
      }
    };
    skip_blanks();
    const std::size_t start = at;
    while (at < line.size() && line[at] != separator && !is_blank(line[at])) {
      ++at;
    }
    std::string_view column = line.substr(start, at - start);
    if (column.size() >= 2 && column.front() == '"' && column.back() == '"') {
      column = column.substr(1, column.size() - 2);
    }
    columns[count++] = column;
    skip_blanks();
    at += at < line.size() && line[at] == separator ? 1 : 0;
  }
  return count;
}

double read_column(const Columns& columns, std::size_t index, double least, double most,
                   std::string_view expected) {
  const std::string_view text = columns[index];
  const char* end = text.data() + text.size();
  double value = 0;
  const auto [stop, fault] = std::from_chars(text.data() + text.starts_with('+'), end, value);
  const bool in_range = value >= least && value <= most;
  if (stop != end || fault != std::errc() || !in_range ||
      (index == 0 && value != std::floor(value))) {
    constexpr std::size_t longest = 40;
    throw UsageError(fmt::format("{}: expected {}, got {}", column_names[index], expected,
                                 text.empty() ? "nothing" : printable(text.substr(0, longest))));
  }
  return value;
}

MotRow read_row(const Columns& columns, std::size_t count) {
  if (count < columns.size() - 1) {
    throw UsageError(fmt::format(
        "expected frame, id, left, top, width, height and score, got {} of them", count));
  }
  const auto position = [&](std::size_t index) {
    return static_cast<float>(read_column(columns, index, -coordinate_limit, coordinate_limit,
                                          "a number from -10000000 to 10000000"));
  };
  const auto size = [&](std::size_t index) {
    return static_cast<float>(
        read_column(columns, index, 0, coordinate_limit, "a number from 0 to 10000000"));
  };
  return {.frame = static_cast<std::int64_t>(
              read_column(columns, 0, 0, 1e12, "a whole number from 0 to 1000000000000")),
          .left = position(2),
          .top = position(3),
          .width = size(4),
          .height = size(5),
          .score = count == columns.size() ? position(6) : 1};
}

bool is_heading(const Columns& columns) {
  return lower_case(columns[0]).find("frame") != std::string::npos;
}

// Without an id, every later column would be read as the one before it.
void check_heading(const Columns& columns) {
  const std::string second = lower_case(columns[1]);
  const auto has = [&](std::string_view part) { return second.find(part) != second.npos; };
  if (!second.empty() && second != "-1" && (!has("id") || has("width") || has("confid")) &&
      !has("track") && !has("object")) {
    throw UsageError(
        "the heading's second column is not an id: expected frame, id, left, top, "
        "width, height and score; add a column of -1");
  }
}

void put_in_order(std::vector<MotRow>& rows, std::string_view name) {
  const auto key = [](const MotRow& row) {
    return std::tuple(row.frame, -row.score, row.left, row.top, row.width, row.height);
  };
  std::ranges::sort(rows, {}, key);
  for (std::size_t index = mot_frame_limit; index < rows.size(); ++index) {
    if (rows[index].frame == rows[index - mot_frame_limit].frame) {
      throw UsageError(fmt::format("{}: frame {} has more than {} boxes; keep the best ones", name,
                                   rows[index].frame, mot_frame_limit));
    }
  }
}

template <typename Number>
void append_column(std::string& text, Number number) {
  std::array<char, 32> digits{};
  text.append(digits.data(),
              std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr);
  text += ',';
}

}  // namespace

std::vector<MotRow> parse_mot(std::string_view text, std::string_view name) {
  std::vector<MotRow> rows;
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = trim(take_line(text));
    // A spreadsheet saves an empty row as its separators.
    if (line.find_first_not_of(",; \t") == line.npos || line.front() == '#') {
      continue;
    }
    Columns columns;
    const std::size_t count = split_columns(line, columns);
    try {
      if (rows.empty() && is_heading(columns)) {
        check_heading(columns);
      } else {
        rows.push_back(read_row(columns, count));
      }
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("{}:{}: {}", name, number, error.what()));
    }
  }
  // The format's way to leave a column out.
  if (std::ranges::all_of(rows, [](const MotRow& row) { return row.score == -1; })) {
    std::ranges::for_each(rows, [](MotRow& row) { row.score = 1; });
  }
  put_in_order(rows, name);
  return rows;
}

std::vector<MotRow> track_mot(std::span<const MotRow> rows, const MotOptions& options) {
  const std::unique_ptr<Analyser> analyser = make_analyser(options.tracker, {});
  const std::array<std::string, 1> labels{"object"};
  Observation observation{.labels = labels, .confidence = options.confidence};
  std::vector<Detection> detections;
  std::vector<MotRow> tracked;
  for (; !rows.empty(); rows = rows.subspan(detections.size())) {
    const std::int64_t frame = rows.front().frame;
    detections.clear();
    for (std::size_t index = 0; index < rows.size() && rows[index].frame == frame; ++index) {
      const MotRow& row = rows[index];
      detections.push_back(
          {{row.left, row.top, row.left + row.width, row.top + row.height}, row.score});
    }
    // A frame without lines was dropped or empty. Either way, nothing was seen in it.
    if (static_cast<double>(frame - 1) / options.fps - observation.pts >
        options.tracker.keep_lost) {
      analyser->end_tracks();
    }
    observation.pts = static_cast<double>(frame) / options.fps;
    observation.detections = detections;
    // Rows are best first, so the reported boxes are the first ones.
    const std::vector<std::int64_t> tracks = analyser->update(observation).tracks;
    const std::ptrdiff_t first = std::ssize(tracked);
    for (std::size_t index = 0; index < tracks.size(); ++index) {
      if (tracks[index] != 0) {
        tracked.emplace_back(rows[index]).track = tracks[index];
      }
    }
    std::ranges::sort(tracked.begin() + first, tracked.end(), {}, &MotRow::track);
  }
  return tracked;
}

std::string format_mot(std::span<const MotRow> rows) {
  std::string text;
  for (const MotRow& row : rows) {
    append_column(text, row.frame);
    append_column(text, row.track);
    for (const float number : {row.left, row.top, row.width, row.height, row.score}) {
      append_column(text, number);
    }
    text += "-1,-1,-1\n";
  }
  return text;
}

}  // namespace saccade::track
