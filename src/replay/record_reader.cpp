#include "replay/record_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <boost/json/src.hpp>
#include <cerrno>
#include <memory>

#include "base/encoding/json.h"
#include "base/encoding/time_text.h"
#include "base/error.h"
#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "replay/json_values.h"
#include "sink/records/csv.h"
#include "sink/records/record_lines.h"
#include "sink/records/records.h"
#include "tasks/classify/output.h"

namespace saccade::replay {
namespace {

using result::SourceState;

constexpr std::size_t longest_line = std::size_t{1} << 24;
constexpr std::size_t most_boxes = 10'000;
constexpr double most_classes = 1e6;

double pts_of(const json::value& record) {
  return number_at(record, "pts", 0, 1e12);
}

float score_of(const json::value& parent) {
  return static_cast<float>(number_at(parent, "score", 0, most_pixels));
}

std::int64_t track_of(const json::value& parent) {
  const json::value& track = member(parent, "track");
  return track.is_null() ? 0 : static_cast<std::int64_t>(as_number(track, "track", 0, 1e15));
}

std::optional<WallTime> time_of(const json::value& frame) {
  if (member(frame, "time").is_null()) {
    return std::nullopt;
  }
  const std::optional<WallTime> time = parse_time(text_at(frame, "time"));
  if (!time) {
    expected("time", "one such as 2026-05-04T14:00:00Z");
  }
  return time;
}

Box box_of(const json::value& detection) {
  const json::array* edges = member(detection, "box").if_array();
  if (edges == nullptr || edges->size() != 4) {
    expected("box", "its left, top, right and bottom");
  }
  const auto edge = [&](std::size_t index) {
    return static_cast<float>(as_number((*edges)[index], "box", -most_pixels, most_pixels));
  };
  return {edge(0), edge(1), edge(2), edge(3)};
}

result::Attribute attribute_of(std::string name, const json::value& answer) {
  result::Attribute attribute{.classifier = std::move(name), .score = score_of(answer)};
  if (!member(answer, "text").is_null()) {
    attribute.kind = result::AttributeKind::text;
    attribute.label = text_at(answer, "text");
    return attribute;
  }
  attribute.label = text_at(answer, "label");
  attribute.class_id = static_cast<int>(number_at(answer, "class", 0, 1e9));
  if (!member(answer, "box").is_null()) {
    attribute.kind = result::AttributeKind::box;
    attribute.box = box_of(answer);
  } else if (const json::object* labels = member(answer, "labels").if_object()) {
    attribute.kind = result::AttributeKind::labels;
    for (const json::key_value_pair& label : *labels) {
      attribute.labels.emplace_back(std::string(label.key()),
                                    static_cast<float>(as_number(label.value(), "labels", 0, 1)));
    }
  }
  return attribute;
}

// But for vectors, which no event carries.
std::vector<result::Attribute> attributes_in(const json::object& answers) {
  std::vector<result::Attribute> attributes;
  for (const json::key_value_pair& answer : answers) {
    if (member(answer.value(), "vector").is_null()) {
      attributes.push_back(attribute_of(std::string(answer.key()), answer.value()));
    }
  }
  return attributes;
}

void note_attributes(SavedSource& source, std::int64_t track, const json::value& detection) {
  const json::object* answers = member(detection, "attributes").if_object();
  if (answers == nullptr || track == 0) {
    return;
  }
  std::vector<result::Attribute> attributes = attributes_in(*answers);
  auto& changes = source.attributes[track];
  if (changes.empty() || changes.rbegin()->second != attributes) {
    changes[source.frames.back().pts] = std::move(attributes);
  }
}

std::vector<float> points_at(const json::value& detection, std::string_view key,
                             std::size_t columns) {
  std::vector<float> values;
  for (const json::value& point : as_list(member(detection, key), key)) {
    const std::vector<float> numbers = as_numbers<float>(point, key);
    if (numbers.size() != columns) {
      expected(key, fmt::format("{} numbers for each point", columns));
    }
    values.insert(values.end(), numbers.begin(), numbers.end());
  }
  return values;
}

result::Extra add_extra(SavedSource& source, const json::value& detection) {
  if (const json::value& mask = member(detection, "mask"); !mask.is_null()) {
    const SavedFrame& frame = source.frames.back();
    return source.extras.add_mask(as_mask(mask, frame.width, frame.height));
  }
  if (!member(detection, "keypoints").is_null()) {
    return source.extras.add(result::ExtraKind::keypoints, points_at(detection, "keypoints", 3));
  }
  if (!member(detection, "corners").is_null()) {
    return source.extras.add(result::ExtraKind::corners, points_at(detection, "corners", 2));
  }
  return {};
}

SavedEvent event_of(const json::value& record) {
  const std::vector<double> box = as_numbers<double>(member(record, "box"), "box");
  if (box.size() != 4) {
    expected("box", "its left, top, right and bottom");
  }
  SavedEvent event{
      .numbers = {{"left", box[0]}, {"top", box[1]}, {"right", box[2]}, {"bottom", box[3]}}};
  for (const json::key_value_pair& each : record.get_object()) {
    const std::string key(each.key());
    if (each.value().is_string()) {
      event.texts[key] = text_at(record, key);
    } else if (each.value().is_number()) {
      event.numbers[key] = each.value().to_number<double>();
    }
  }
  if (const json::object* answers = member(record, "attributes").if_object()) {
    tasks::write_attributes(event.texts["attributes"], attributes_in(*answers));
  }
  if (const json::value& tags = member(record, "tags"); tags.is_object()) {
    event.texts["tags"] = json::serialize(tags);
  }
  return event;
}

// What is read of the records. Rules need no more than boxes.
enum class Detail { boxes, shapes, events };

class RecordReader {
 public:
  RecordReader(Detail detail, std::function<void(SavedSource&)> take)
      : detail_(detail), take_(std::move(take)) {}

  std::vector<SavedEvent> take_events() { return std::move(events_); }

  // False when the line is not JSON.
  bool read(std::string_view line) {
    json::monotonic_resource memory(scratch_.data(), scratch_.size());
    json::error_code fault;
    parser_.reset(&memory);
    parser_.write(line, fault);
    if (fault) {
      parser_.reset();
      return false;
    }
    const json::value record = parser_.release();
    const std::string_view type = text_at(record, "type");
    if (type == "frame" && detail_ != Detail::events) {
      read_frame(record, line);
    } else if (type == "event") {
      read_event(record);
    } else if (type == "source") {
      read_state(record);
    } else if (type == "run") {
      read_run(record);
    }
    return true;
  }

  SavedModel finish() {
    while (!open_.empty()) {
      close(open_.begin());
    }
    return model_.value_or(SavedModel{});
  }

 private:
  using Sources = std::map<std::string, SavedSource, std::less<>>;

  void close(Sources::iterator source) {
    const auto ended = open_.extract(source);
    take_(ended.mapped());
  }

  SavedSource& source_of(const json::value& frame, double pts, std::string_view line) {
    const std::string_view name = text_at(frame, "source");
    if (const auto found = open_.find(name); found != open_.end()) {
      if (pts >= found->second.frames.back().pts) {
        return found->second;
      }
      close(found);
    }
    SavedSource& source = open_[std::string(name)];
    source.name = name;
    source.path = name;
    source.is_camera = line.starts_with(sink::record_start) && sink::is_daemons_record(line);
    return source;
  }

  void read_frame(const json::value& record, std::string_view line) {
    const json::array* detections = member(record, "detections").if_array();
    if (detections == nullptr || detections->size() > most_boxes) {
      expected("detections", fmt::format("a list of at most {}", most_boxes));
    }
    const double pts = pts_of(record);
    SavedSource& source = source_of(record, pts, line);
    source.frames.push_back(
        {.pts = pts,
         .time = time_of(record),
         .width = static_cast<int>(number_at(record, "width", 1, most_pixels)),
         .height = static_cast<int>(number_at(record, "height", 1, most_pixels)),
         .first_box = source.boxes.size()});
    if (detail_ == Detail::shapes) {
      source.frames.back().index = static_cast<std::int64_t>(number_at(record, "frame", 0, 1e15));
      source.is_private = source.is_private || !member(record, "private").is_null();
    }
    for (const json::value& detection : *detections) {
      SavedBox box{
          {box_of(detection), score_of(detection), source.class_of(text_at(detection, "label"))},
          track_of(detection)};
      if (detail_ == Detail::shapes) {
        box.models_class = static_cast<int>(number_at(detection, "class", 0, most_classes));
        box.extra = add_extra(source, detection);
      }
      // The run reported it, so it is not weak.
      source.confidence = std::min(source.confidence, box.score);
      source.add_box(box);
      note_attributes(source, box.track, detection);
    }
  }

  void read_event(const json::value& record) {
    if (detail_ == Detail::events) {
      events_.push_back(event_of(record));
    }
    if (const auto found = open_.find(text_at(record, "source")); found != open_.end()) {
      found->second.add_sighting(track_of(record), pts_of(record));
    }
  }

  static void note_file(SavedSource& source, const json::value& end) {
    if (!member(end, "path").is_null()) {
      source.path = text_at(end, "path");
    }
    if (!member(end, "size").is_null()) {
      source.file_size = static_cast<std::uintmax_t>(number_at(end, "size", 0, 1e18));
    }
  }

  void read_state(const json::value& record) {
    const auto found = open_.find(text_at(record, "source"));
    if (found == open_.end()) {
      return;
    }
    const std::string_view state = text_at(record, "state");
    if (state == to_string(SourceState::reconnecting)) {
      found->second.frames.back().before_outage = true;
    } else if (state == to_string(SourceState::connecting)) {
      // The daemon that had it was killed.
      close(found);
    } else {
      for (const SourceState end : {SourceState::done, SourceState::failed, SourceState::stopped}) {
        if (state == to_string(end)) {
          found->second.state = end;
          note_file(found->second, record);
          close(found);
          break;
        }
      }
    }
  }

  void read_run(const json::value& record) {
    if (number_at(record, "format", 1, 1e9) > sink::format_version) {
      throw UsageError("a newer version of Saccade wrote it");
    }
    if (!model_) {
      const json::value& model = member(record, "model");
      model_ = {std::string(text_at(model, "name")), std::string(text_at(model, "sha256"))};
    }
  }

  const Detail detail_;
  const std::function<void(SavedSource&)> take_;
  std::vector<SavedEvent> events_;
  std::vector<unsigned char> scratch_ = std::vector<unsigned char>(std::size_t{1} << 18);
  json::parser parser_;
  Sources open_;  // Each has a frame.
  std::optional<SavedModel> model_;
};

std::string_view why_no_record(std::string_view line, bool is_first) {
  if (line.starts_with(sink::csv_columns)) {
    return "a CSV file lacks the frames in which nothing was found; use JSON Lines records";
  }
  return is_first && !line.starts_with('{')
             ? "expected a record in JSON; for `replay` of MOTChallenge text, give --size"
             : "this is not a whole record in JSON; mend the line, or delete it";
}

SavedModel read_lines(std::istream& input, const std::string& name, RecordReader& reader) {
  const auto buffer = std::make_unique_for_overwrite<std::array<char, longest_line>>();
  std::size_t number = 1;
  try {
    for (; input.getline(buffer->data(), longest_line); ++number) {
      std::string_view line(buffer->data(), input.gcount() - (input.eof() ? 0 : 1));
      line.remove_prefix(line.starts_with(sink::byte_order_mark) ? sink::byte_order_mark.size()
                                                                 : 0);
      if (trim(line).empty() || reader.read(line)) {
        continue;
      }
      if (!input.eof() || !sink::starts_like_record(line)) {
        throw UsageError(std::string(why_no_record(line, number == 1)));
      }
      log::warning("{}:{}: the last record is cut short, and is left out", name, number);
    }
    if (!input.bad() && !input.eof()) {
      throw UsageError("the line is too long to be a record");
    }
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{}:{}: {}", name, number, error.what()));
  }
  if (input.bad()) {
    throw UsageError(fmt::format("{}: cannot read: {}", name, system_message(errno)));
  }
  return reader.finish();
}

}  // namespace

std::ifstream open_records(const std::string& path) {
  std::ifstream stream(path, std::ios::binary);
  if (!stream) {
    throw UsageError(fmt::format("{}: cannot read: {}", path, system_message(errno)));
  }
  return stream;
}

SavedModel read_records(std::istream& input, const std::string& name,
                        const std::function<void(const SavedSource&)>& take) {
  RecordReader reader(Detail::boxes, take);
  return read_lines(input, name, reader);
}

SavedModel read_shapes(const std::string& path, const std::function<void(SavedSource&)>& take) {
  std::ifstream input = open_records(path);
  RecordReader reader(Detail::shapes, take);
  return read_lines(input, path, reader);
}

std::vector<SavedEvent> read_events(const std::string& path) {
  std::ifstream input = open_records(path);
  RecordReader reader(Detail::events, {});
  read_lines(input, path, reader);
  return reader.take_events();
}

}  // namespace saccade::replay
