#include "sink/records.h"

#include <fmt/core.h>

#include <random>
#include <utility>

#include "saccade/version.h"
#include "sink/json.h"

namespace saccade::sink {
namespace {

constexpr int pts_decimals = 6;
constexpr int score_decimals = 4;
constexpr int box_decimals = 1;

std::string detection_opening(std::string_view label, int class_id) {
  std::string opening = R"({"label":)";
  append_string(opening, label);
  return opening + fmt::format(R"(,"class":{},"score":)", class_id);
}

void append_tags(std::string& out, const Source& source) {
  if (!source.tags.empty()) {
    out += R"(,"tags":)";
    append_object(out, source.tags);
  }
}

}  // namespace

std::string make_run_id() {
  std::random_device random;
  const auto word = [&] { return random() & 0xFFFFU; };
  return fmt::format("{:08x}-{:04x}-4{:03x}-{:04x}-{:04x}{:08x}", random(), word(), word() >> 4,
                     0x8000U | word() >> 2, word(), random());
}

RecordFormat::RecordFormat(RunInfo run) : run_(std::move(run)) {
  for (const std::string& label : run_.labels) {
    openings_.push_back(detection_opening(label, static_cast<int>(openings_.size())));
  }
}

void RecordFormat::append_run(std::string& out) const {
  out += R"({"type":"run","id":)";
  append_string(out, run_.id);
  out += R"(,"version":)";
  append_string(out, version());
  out += R"(,"format":)";
  append_integer(out, format_version);
  out += R"(,"model":)";
  append_object(out, Tags{{"name", run_.model_name}, {"sha256", run_.model_sha256}});
  out += "}\n";
}

void RecordFormat::append_frame(std::string& out, const FrameResult& result) const {
  out += R"({"type":"frame","source":)";
  append_string(out, result.source->name);
  out += R"(,"frame":)";
  append_integer(out, result.frame.index);
  out += R"(,"pts":)";
  append_number(out, result.frame.pts, pts_decimals);
  out += R"(,"width":)";
  append_integer(out, result.frame.picture.display_width);
  out += R"(,"height":)";
  append_integer(out, result.frame.picture.display_height);
  append_tags(out, *result.source);
  out += R"(,"detections":[)";
  for (const Detection& detection : result.detections) {
    append_separator(out);
    append_detection(out, detection);
  }
  out += "]}\n";
}

void RecordFormat::append_end(std::string& out, const SourceEnd& end) const {
  out += R"({"type":"source","source":)";
  append_string(out, end.source->name);
  out += R"(,"state":)";
  append_string(out, to_string(end.state));
  out += R"(,"frames":)";
  append_integer(out, end.frames);
  if (!end.cause.empty()) {
    out += R"(,"cause":)";
    append_string(out, end.cause);
  }
  append_tags(out, *end.source);
  out += "}\n";
}

void RecordFormat::append_detection(std::string& out, const Detection& detection) const {
  if (static_cast<std::size_t>(detection.class_id) < openings_.size()) {
    out += openings_[detection.class_id];
  } else {
    out += detection_opening(std::to_string(detection.class_id), detection.class_id);
  }
  append_number(out, detection.score, score_decimals);
  out += R"(,"box":[)";
  const Box& box = detection.box;
  for (const float edge : {box.left, box.top, box.right, box.bottom}) {
    append_separator(out);
    append_number(out, edge, box_decimals);
  }
  out += "]}";
}

}  // namespace saccade::sink
