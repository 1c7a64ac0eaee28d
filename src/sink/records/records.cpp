#include "sink/records/records.h"

#include <fmt/core.h>

#include <boost/uuid/random_generator.hpp>
#include <boost/uuid/uuid_io.hpp>
#include <utility>

#include "base/encoding/json.h"
#include "saccade/version.h"
#include "tasks/classify/output.h"
#include "tasks/detect/output.h"

namespace saccade::sink {
namespace {

void append_key(std::string& out, std::string_view key) {
  out += ",\"";
  out += key;
  out += "\":";
}

void append_text_member(std::string& out, std::string_view key, std::string_view text) {
  append_key(out, key);
  append_string(out, text);
}

void append_unless_empty(std::string& out, std::string_view key, std::string_view text) {
  if (!text.empty()) {
    append_text_member(out, key, text);
  }
}

void append_count(std::string& out, std::string_view key, std::int64_t count) {
  append_key(out, key);
  append_integer(out, count);
}

void append_seconds(std::string& out, std::string_view key, double seconds) {
  append_key(out, key);
  append_number(out, seconds, pts_decimals);
}

void append_time_member(std::string& out, const std::optional<WallTime>& time) {
  if (time) {
    out += R"(,"time":")";
    append_time(out, *time);
    out += '"';
  }
}

void append_tags(std::string& out, const Source& source) {
  if (!source.tags.empty()) {
    append_key(out, "tags");
    append_object(out, source.tags);
  }
}

void append_state(std::string& out, const Source& source, SourceState state) {
  out += R"({"type":"source")";
  append_text_member(out, "source", source.name);
  append_text_member(out, "state", to_string(state));
}

void append_model_member(std::string& out, const std::string& name, const std::string& sha256) {
  append_key(out, "model");
  append_object(out, Tags{{"name", name}, {"sha256", sha256}});
}

}  // namespace

std::string make_run_id() {
  return boost::uuids::to_string(boost::uuids::random_generator()());
}

void append_exact_name(std::string& out, std::string_view name) {
  if (valid_utf8(name) != name) {
    std::string digits;
    for (const char byte : name) {
      digits += fmt::format("{:02x}", static_cast<unsigned char>(byte));
    }
    append_text_member(out, "source_hex", digits);
  }
}

void append_extra_model(std::string& out, const ModelInfo* model) {
  if (model != nullptr && model->is_extra) {
    append_model_member(out, model->name, model->sha256);
  }
}

RecordFormat::RecordFormat(RunInfo run) : run_(std::move(run)) {}

void RecordFormat::append_run(std::string& out) const {
  out += R"({"type":"run")";
  append_text_member(out, "id", run_.id);
  append_text_member(out, "version", version());
  append_count(out, "format", format_version);
  append_model_member(out, run_.model_name, run_.model_sha256);
  if (!run_.classifiers.empty()) {
    append_key(out, "classifiers");
    append_object(out, run_.classifiers);
  }
  out += "}\n";
}

void RecordFormat::append_frame(std::string& out, const FrameResult& result) const {
  out += R"({"type":"frame")";
  append_text_member(out, "source", result.source->name);
  append_count(out, "frame", result.frame.index);
  append_seconds(out, "pts", result.frame.pts);
  // The place of `time` is what tells a camera's frames on disk: see is_daemons_record().
  const bool is_live = result.source->when_full == WhenFull::drop;
  append_time_member(out, is_live ? result.frame.time : std::nullopt);
  append_count(out, "width", result.frame.picture.display_width);
  append_count(out, "height", result.frame.picture.display_height);
  append_time_member(out, is_live ? std::nullopt : result.frame.time);
  if (result.still) {
    out += R"(,"still":true)";
  }
  if (result.source->is_private()) {
    out += R"(,"private":true)";
  }
  append_extra_model(out, result.model.get());
  append_tags(out, *result.source);
  out += R"(,"detections":[)";
  const std::vector<std::string>& labels = labels_of(result);
  for (const result::Object& object : result.objects) {
    append_separator(out);
    tasks::write_object(out, object, result.extras, labels);
  }
  out += "]}\n";
}

void RecordFormat::append_change(std::string& out, const SourceChange& change) {
  append_state(out, *change.source, change.state);
  append_unless_empty(out, "cause", change.cause);
  append_time_member(out, change.time);
  append_tags(out, *change.source);
  out += "}\n";
}

void RecordFormat::append_end(std::string& out, const SourceEnd& end) {
  append_state(out, *end.source, end.state);
  append_count(out, "frames", end.frames);
  if (end.damaged) {
    out += R"(,"damaged":true)";
  }
  append_exact_name(out, end.source->name);
  append_unless_empty(out, "cause", end.cause);
  append_time_member(out, end.time);
  if (end.counts) {
    append_count(out, "received", end.counts->received);
    append_count(out, "analysed", end.counts->analysed);
    append_count(out, "skipped", end.counts->skipped);
    append_count(out, "dropped", end.counts->dropped);
    append_count(out, "undecoded", end.counts->undecoded);
  }
  // A camera's may have changed since it started.
  append_extra_model(out,
                     end.source->when_full == WhenFull::drop ? nullptr : end.source->model.get());
  append_tags(out, *end.source);
  out += "}\n";
}

void RecordFormat::append_event(std::string& out, const Source& source,
                                const result::Event& event) {
  using result::EventKind;
  out += R"({"type":"event")";
  append_text_member(out, "source", source.name);
  append_text_member(out, "kind", to_string(event.kind));
  append_text_member(out, "id", event.id);
  append_text_member(out, "rule", event.rule);
  append_count(out, "track", event.track);
  append_text_member(out, "label", event.label);
  tasks::write_box_member(out, event.box);
  tasks::write_attributes_member(out, event.attributes);
  append_seconds(out, "pts", event.pts);
  append_time_member(out, event.time);
  if (event.kind == EventKind::cross) {
    append_text_member(out, "direction", to_string(event.direction));
  } else if (event.kind != EventKind::enter) {
    append_seconds(out, "duration", event.duration);
  }
  if (is_about_crowd(event.kind)) {
    append_count(out, "count", event.count);
  }
  tasks::write_speed_member(out, event.speed);
  if (is_ending(event.kind)) {
    append_text_member(out, "reason", to_string(event.reason));
  }
  append_unless_empty(out, "picture", event.picture);
  append_unless_empty(out, "clip", event.clip);
  if (event.clip_offset) {
    append_seconds(out, "clip_offset", *event.clip_offset);
  }
  append_tags(out, source);
  out += "}\n";
}

void RecordFormat::append_model(std::string& out, const ModelInfo& model) {
  out += R"({"type":"model")";
  append_model_member(out, model.name, model.sha256);
  out += "}\n";
}

}  // namespace saccade::sink
