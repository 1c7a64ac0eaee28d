#include "sink/records/csv.h"

#include <algorithm>
#include <array>

#include "base/encoding/json.h"
#include "base/labels.h"
#include "sink/records/records.h"
#include "tasks/classify/output.h"
#include "tasks/decimals.h"

namespace saccade::sink {
namespace {

// Where the list separator is a semicolon, a spreadsheet starts a cell after any of these, and
// takes no notice of our quotes.
constexpr std::string_view cell_breaks = ";\t\r\n";

// An apostrophe needs one too, so that a reader can take them all off again.
bool needs_apostrophe(std::string_view cell) {
  constexpr std::array<std::string_view, 12> starts{"=",  "+", "-",  "@",  "\t", "\r",
                                                    "\n", "'", "＝", "＋", "－", "＠"};
  cell.remove_prefix(std::min(cell.find_first_not_of(" \""), cell.size()));
  return std::any_of(starts.begin(), starts.end(),
                     [&](std::string_view start) { return cell.starts_with(start); });
}

std::string frame_fields(const FrameResult& result) {
  std::string fields = csv_field(result.source->name) + ',';
  append_integer(fields, result.frame.index);
  fields += ',';
  append_number(fields, result.frame.pts, pts_decimals);
  fields += ',';
  if (result.frame.time) {
    // The quotes are what tells a recording's rows from a camera's on disk: see is_cameras_row().
    const std::string_view quote = result.source->when_full == WhenFull::drop ? "" : "\"";
    fields += quote;
    append_time(fields, *result.frame.time);
    fields += quote;
  }
  const Picture& picture = result.frame.picture;
  for (const int side : {picture.display_width, picture.display_height}) {
    fields += ',';
    append_integer(fields, side);
  }
  return fields + ',';
}

std::string tags_field(const Tags& tags) {
  std::string object;
  if (!tags.empty()) {
    append_object(object, tags);
  }
  return csv_field(object);
}

std::string attributes_field(std::span<const result::Attribute> attributes) {
  std::string object;
  if (!attributes.empty()) {
    tasks::write_attributes(object, attributes);
  }
  return csv_field(object);
}

void append_detection(std::string& out, const Detection& detection,
                      const std::vector<std::string>& labels) {
  out += csv_field(label_of(labels, detection.class_id));
  out += ',';
  append_integer(out, detection.class_id);
  out += ',';
  append_number(out, detection.score, tasks::score_decimals);
  const Box& box = detection.box;
  for (const float edge : {box.left, box.top, box.right, box.bottom}) {
    out += ',';
    append_number(out, edge, tasks::pixel_decimals);
  }
}

}  // namespace

std::string csv_header(CsvExtras extras) {
  return std::string(csv_columns)
      .append(extras.attributes ? ",attributes" : "")
      .append(extras.speed ? ",speed" : "")
      .append(csv_line_end);
}

bool is_csv_header(std::string_view row) {
  return row == csv_header({row.find(",attributes") != row.npos, row.find(",speed") != row.npos});
}

std::string csv_field(std::string_view text) {
  const std::string valid = valid_utf8(text);
  std::string field;
  bool starts_cell = true;
  for (std::string_view rest = valid; !rest.empty(); rest.remove_prefix(1)) {
    if (starts_cell && needs_apostrophe(rest)) {
      field += '\'';
    }
    field.append(rest[0] == '"' ? 2 : 1, rest[0]);
    starts_cell = cell_breaks.find(rest[0]) != cell_breaks.npos;
  }
  return field.find_first_of(",\";\t\r\n") == field.npos ? field : '"' + field + '"';
}

std::string csv_text(std::string_view field) {
  if (field.size() >= 2 && field.front() == '"') {
    field = field.substr(1, field.size() - 2);
  }
  std::string text;
  bool starts_cell = true;
  for (std::size_t at = 0; at < field.size(); at += field[at] == '"' ? 2 : 1) {
    if (!starts_cell || field[at] != '\'') {
      text += field[at];
    }
    starts_cell = cell_breaks.find(field[at]) != cell_breaks.npos;
  }
  return text;
}

void append_rows(std::string& out, const FrameResult& result,
                 const std::vector<std::string>& labels, CsvExtras extras) {
  if (result.objects.empty()) {
    return;
  }
  const std::string frame = frame_fields(result);
  const std::string tags = tags_field(result.source->tags);
  for (const result::Object& object : result.objects) {
    out += frame;
    append_detection(out, object, labels);
    out += ',';
    if (object.track != 0) {
      append_integer(out, object.track);
    }
    out += ',';
    out += tags;
    if (extras.attributes) {
      out += ',';
      out += attributes_field(object.attributes);
    }
    if (extras.speed) {
      out += ',';
      if (object.speed) {
        append_number(out, *object.speed, tasks::speed_decimals);
      }
    }
    out += csv_line_end;
  }
}

}  // namespace saccade::sink
