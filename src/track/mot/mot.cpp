#include "track/mot/mot.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <tuple>

#include "base/error.h"
#include "base/text.h"
#include "track/analyser.h"
#include "track/mot/mot_heading.h"
#include "track/tracker.h"

namespace saccade::track {
namespace {

constexpr double coordinate_limit = 1e7;
constexpr std::size_t column_limit = 1000;

using Columns = std::vector<std::string_view>;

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

// A line with semicolons may have decimal commas, so there a comma separates nothing.
char separator_of(std::string_view line) {
  return line.find(';') == line.npos ? ',' : ';';
}

// At the separator, and with `at_blanks` at runs of blanks too. Quotes keep a column whole.
void split_columns(std::string_view line, char separator, bool at_blanks, std::size_t most,
                   Columns& columns) {
  columns.clear();
  for (std::size_t at = 0; columns.size() < most && at < line.size();) {
    const auto skip_blanks = [&] {
      while (at < line.size() && is_blank(line[at]) && line[at] != separator) {
        ++at;
      }
    };
    skip_blanks();
    const std::size_t start = at;
    for (bool quoted = false; at < line.size(); ++at) {
      quoted = quoted != (line[at] == '"');
      if (!quoted && (line[at] == separator || (at_blanks && is_blank(line[at])))) {
        break;
      }
    }
    std::string_view column = trim(line.substr(start, at - start));
    if (column.size() >= 2 && column.front() == '"' && column.back() == '"') {
      column = column.substr(1, column.size() - 2);
    }
    columns.push_back(column);
    skip_blanks();
    at += at < line.size() && line[at] == separator ? 1 : 0;
  }
}

// Splits a file's lines, and finds their numbers by its heading if it has one.
class RowReader {
 public:
  explicit RowReader(bool reads_ids) : reads_ids_(reads_ids) {}

  // Whether the line is a heading or a comment. NumPy writes its heading as a comment, which counts
  // as one if it starts with the frame and can be used.
  bool take_heading(std::string_view line) {
    const bool is_comment = line.front() == '#';
    line = trim(line.substr(is_comment ? 1 : 0));
    const std::size_t found = line.find_first_of(line.find(';') == line.npos ? ",\t" : ";");
    const char separator = found == line.npos ? ',' : line[found];
    split_columns(line, separator, found == line.npos, column_limit, columns_);
    if (!is_mot_heading(columns_) ||
        (is_comment && (layout_ != MotLayout{} || !lower_case(line).starts_with("frame")))) {
      return is_comment;
    }
    try {
      layout_ = read_mot_heading(columns_);
      separator_ = found == line.npos ? std::nullopt : std::optional(separator);
    } catch (const UsageError&) {
      if (!is_comment) {
        throw;
      }
    }
    return true;
  }

  MotRow read(std::string_view line) {
    // Under a heading, a column of text may have blanks in it.
    const bool as_heading = separator_ && line.find(*separator_) != line.npos;
    const std::size_t needed =
        1 + std::max({layout_.frame, layout_.across.first, layout_.across.second,
                      layout_.down.first, layout_.down.second});
    split_columns(line, as_heading ? *separator_ : separator_of(line), !as_heading,
                  std::max({needed, layout_.score.value_or(0) + 1, layout_.id.value_or(0) + 1}),
                  columns_);
    if (columns_.size() < needed) {
      throw UsageError(fmt::format("expected {}, got {} of them",
                                   layout_ == MotLayout{}
                                       ? "frame, id, left, top, width, height and score"
                                       : "the heading's columns",
                                   columns_.size()));
    }
    MotRow row{.frame = static_cast<std::int64_t>(number(
                   layout_.frame, "frame", 0, 1e12, "a whole number from 0 to 1000000000000"))};
    std::tie(row.left, row.width) = read_span(layout_.across, {"left", "width", "right"});
    std::tie(row.top, row.height) = read_span(layout_.down, {"top", "height", "bottom"});
    const bool has_score = layout_.score && *layout_.score < columns_.size();
    row.score = has_score ? static_cast<float>(coordinate(*layout_.score, "score")) : 1;
    row.track = reads_ids_ ? read_id() : 0;
    return row;
  }

 private:
  std::int64_t read_id() const {
    if (!layout_.id || *layout_.id >= columns_.size() || columns_[*layout_.id].empty()) {
      return -1;
    }
    return static_cast<std::int64_t>(
        number(*layout_.id, "id", -1, 1e12, "a whole number from 0 to 1000000000000, or -1"));
  }

  double number(std::size_t index, std::string_view name, double least, double most,
                std::string_view expected) const {
    const std::string_view text = columns_[index];
    const char* end = text.data() + text.size();
    double value = 0;
    const auto [stop, fault] = std::from_chars(text.data() + text.starts_with('+'), end, value);
    const bool in_range = value >= least && value <= most;
    if (stop != end || fault != std::errc() || !in_range ||
        ((index == layout_.frame || index == layout_.id) && value != std::floor(value))) {
      constexpr std::size_t longest = 40;
      throw UsageError(fmt::format("{}: expected {}, got {}", name, expected,
                                   text.empty() ? "nothing" : printable(text.substr(0, longest))));
    }
    return value;
  }

  double coordinate(std::size_t index, std::string_view name) const {
    return number(index, name, -coordinate_limit, coordinate_limit,
                  "a number from -10000000 to 10000000");
  }

  // Its start and its size. The names are of the start, the size and the end.
  std::pair<float, float> read_span(const MotLayout::Span& span,
                                    const std::array<std::string_view, 3>& names) const {
    using Form = MotLayout::Form;
    const double first = coordinate(span.first, span.form == Form::centre ? "centre" : names[0]);
    const double size =
        span.form == Form::ends
            ? number(span.second, names[2], first, coordinate_limit,
                     "a number from the box's other edge to 10000000") -
                  first
            : number(span.second, names[1], 0, coordinate_limit, "a number from 0 to 10000000");
    return {static_cast<float>(span.form == Form::centre ? first - size / 2 : first),
            static_cast<float>(size)};
  }

  bool reads_ids_;
  MotLayout layout_;
  std::optional<char> separator_;  // The heading's, unless it has only spaces.
  Columns columns_;
};

void put_in_order(std::vector<MotRow>& rows, std::string_view name) {
  const auto key = [](const MotRow& row) {
    return std::tuple(row.frame, -row.score, row.left, row.top, row.width, row.height, row.track);
  };
  std::ranges::sort(rows, {}, key);
  for (std::size_t index = mot_frame_limit; index < rows.size(); ++index) {
    if (rows[index].frame == rows[index - mot_frame_limit].frame) {
      throw UsageError(fmt::format("{}: frame {} has more than {} boxes; keep the best ones", name,
                                   rows[index].frame, mot_frame_limit));
    }
  }
}

// A frame without lines was dropped or empty. Either way, nothing was seen in it. Only a wait that
// can end a track is shown to the tracker, a second at a time.
void pass_empty_frames(Analyser& analyser, Observation& observation, double until,
                       double keep_lost) {
  const double wait = until - observation.pts;
  if (wait > std::max(keep_lost, Tracker::stationary_timeout)) {
    analyser.end_tracks();
  } else if (wait > keep_lost) {
    std::vector<result::Object> none;
    while (observation.pts < until) {
      observation.pts = std::min(observation.pts + 1, until);
      analyser.update(observation, none);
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

std::vector<MotRow> parse_mot(std::string_view text, std::string_view name, bool reads_ids) {
  std::vector<MotRow> rows;
  RowReader reader(reads_ids);
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = trim(take_line(text));
    // A spreadsheet saves an empty row as its separators.
    if (line.find_first_not_of(",; \t") == line.npos) {
      continue;
    }
    try {
      if (!(rows.empty() ? reader.take_heading(line) : line.front() == '#')) {
        rows.push_back(reader.read(line));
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
  std::vector<result::Object> objects;
  std::vector<MotRow> tracked;
  for (std::size_t count = 0; !rows.empty(); rows = rows.subspan(count)) {
    const std::int64_t frame = rows.front().frame;
    objects.clear();
    for (count = 0; count < rows.size() && rows[count].frame == frame; ++count) {
      const MotRow& row = rows[count];
      objects.push_back(
          {{{row.left, row.top, row.left + row.width, row.top + row.height}, row.score}});
    }
    pass_empty_frames(*analyser, observation, static_cast<double>(frame - 1) / options.fps,
                      options.tracker.keep_lost);
    observation.pts = static_cast<double>(frame) / options.fps;
    analyser->update(observation, objects);
    // Rows are best first, so the reported boxes are the first ones.
    const std::ptrdiff_t first = std::ssize(tracked);
    for (std::size_t index = 0; index < objects.size(); ++index) {
      if (objects[index].track != 0) {
        tracked.emplace_back(rows[index]).track = objects[index].track;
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
