#include "server/source_view.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "server/json_object.h"
#include "server/json_tree.h"
#include "server/source_body.h"

namespace saccade::server {
namespace {

using pipeline::SourceStatus;

SourceStatus status_before_start(const AddedSource& added) {
  SourceStatus status{.cause = added.refusal, .since = added.since};
  if (added.options) {
    status.options = *added.options;
    status.is_camera = video::is_camera(status.options.url, status.options.camera);
    status.state = status.is_camera ? sink::SourceState::connecting : sink::SourceState::waiting;
  } else {
    status.options.name = public_name(added.name);
    status.options.url = member_text(added.settings, "url");
  }
  return status;
}

// With every digit, so that a client can write it back unchanged.
void append_exact(std::string& out, double value) {
  out += fmt::format("{}", value);
}

void append_point(std::string& out, const track::Point& point) {
  JsonObject::append_list(out, std::array{point.x, point.y}, append_exact);
}

void append_polygon(std::string& out, const std::vector<track::Point>& points) {
  JsonObject::append_list(out, points, append_point);
}

void append_span(std::string& out, const track::WeeklySpan& span) {
  constexpr std::array names{"mon", "tue", "wed", "thu", "fri", "sat", "sun"};
  std::string days;
  for (std::size_t day = 0; day < names.size() && span.days != track::WeeklySpan().days; ++day) {
    if ((span.days >> day & 1U) != 0) {
      days.append(days.empty() ? "" : ",").append(names.at(day));
    }
  }
  out += fmt::format("\"{}{}{:02}:{:02}-{:02}:{:02}\"", days, days.empty() ? "" : " ",
                     span.from / 60, span.from % 60, span.to / 60, span.to % 60);
}

void add_hours(JsonObject& json, const track::ActiveHours& hours) {
  if (!hours.spans.empty()) {
    json.list("active", hours.spans, append_span);
  }
  if (!hours.timezone.empty()) {
    json.text("timezone", hours.timezone);
  }
}

// The config's keys, of which the rare ones are left out at their defaults.
void add_rule(JsonObject& json, const auto& rule) {
  const track::Hysteresis usual;
  json.text("name", rule.name);
  json.list("classes", rule.classes, sink::append_string);
  if (rule.hysteresis.distance != usual.distance) {
    append_exact(json.key("hysteresis"), rule.hysteresis.distance);
  }
  if (rule.hysteresis.seconds != usual.seconds) {
    append_exact(json.key("debounce"), rule.hysteresis.seconds);
  }
  add_hours(json, rule.active);
  if (rule.evidence.picture) {
    json.key("evidence") += rule.evidence.clip ? R"(["picture","clip"])" : R"(["picture"])";
  } else if (rule.evidence.clip) {
    json.key("evidence") += R"(["clip"])";
  }
}

void add_rules(JsonObject& source, const SourceStatus& status) {
  const track::RuleOptions& rules = status.options.rules;
  source.list("zones", rules.zones, [&](std::string& out, const track::ZoneOptions& zone) {
    const track::RuleCounts counts = counts_of(status, zone.name);
    JsonObject json(out);
    add_rule(json, zone);
    append_polygon(json.key("points"), zone.points);
    if (zone.dwell > 0) {
      append_exact(json.key("dwell"), zone.dwell);
    }
    json.count("entered", counts.in);
    json.count("exited", counts.out);
    json.count("dwells", counts.dwells);
    json.count("occupancy", counts.occupancy);
  });
  source.list("lines", rules.lines, [&](std::string& out, const track::LineOptions& line) {
    const track::RuleCounts counts = counts_of(status, line.name);
    JsonObject json(out);
    add_rule(json, line);
    append_point(json.key("from"), line.from);
    append_point(json.key("to"), line.to);
    json.count("in", counts.in);
    json.count("out", counts.out);
  });
  source.list("ignore", rules.ignore, append_polygon);
  add_hours(source, rules.active);
}

void add_model(JsonObject& source, const sink::Model* model) {
  if (model == nullptr) {
    source.key("model") += "null";
    return;
  }
  JsonObject json = source.object("model");
  json.text("name", model->name);
  json.text("sha256", model->sha256);
}

void add_measures(JsonObject& json, const SourceStatus& status) {
  const auto& counts = status.latency.counts;
  const double timed = std::accumulate(counts.begin(), counts.end(), 0.0);
  json.number("analysed_fps", status.fps, 2);
  json.number("mean_latency_ms", timed > 0 ? 1000 * status.latency.sum / timed : 0);
  json.count("reconnects", status.reconnects);
  json.count("width", status.width);
  json.count("height", status.height);
  json.text("codec", status.codec);
  json.text("decoder", decoder_of(status));
  json.count("device", status.station);
  JsonObject frames = json.object("frames");
  frames.count("received", status.frames.received);
  frames.count("analysed", status.frames.analysed);
  frames.count("skipped", status.frames.skipped);
  frames.count("dropped", status.frames.dropped);
  frames.count("undecoded", status.frames.undecoded);
  frames.count("still", status.frames.still);
}

}  // namespace

std::string_view SourceView::state() const {
  return is_refused() ? "refused" : to_string(status.state);
}

std::string_view decoder_of(const SourceStatus& status) {
  return status.width == 0 ? "" : status.on_nvdec ? "gpu" : "cpu";
}

track::RuleCounts counts_of(const SourceStatus& status, const std::string& rule) {
  const auto found = std::ranges::find(status.rules, rule, &track::RuleCounts::rule);
  return found == status.rules.end() ? track::RuleCounts() : *found;
}

std::vector<SourceView> view_sources(std::vector<SourceStatus> statuses,
                                     const AddedSources::Snapshot& snapshot) {
  std::unordered_map<std::string, SourceStatus*> latest;
  for (SourceStatus& status : statuses) {
    SourceStatus*& chosen = latest[status.options.name];
    if (chosen == nullptr || status.state != sink::SourceState::stopped) {
      chosen = &status;
    }
  }
  std::vector<SourceView> views;
  for (SourceStatus& status : statuses) {
    const std::string& name = status.options.name;
    if (snapshot.configured->contains(name) && latest.at(name) == &status) {
      views.push_back({std::move(status), nullptr});
    }
  }
  for (const AddedSources::Entry& added : snapshot.entries) {
    if (!snapshot.configured->contains(added->name)) {
      const auto found = latest.find(added->name);
      const bool started = found != latest.end() && found->second->options == added->options;
      views.push_back({started ? std::move(*found->second) : status_before_start(*added), added});
    }
  }
  return views;
}

void append_source(std::string& out, const SourceView& source) {
  const SourceStatus& status = source.status;
  const pipeline::SourceOptions& options = status.options;
  const std::string url = without_credentials(options.url);
  JsonObject json(out);
  json.text("name", options.name);
  json.text("url", url);
  json.text("origin", source.added ? "api" : "config");
  json.flag("live", status.is_camera);
  json.text("state", source.state());
  json.text("cause", status.cause);
  sink::append_time(json.key("since") += '"', status.since);
  out += '"';
  json.flag("has_password",
            url != options.url || !options.camera.password.empty() ||
                (source.added && !member_text(source.added->settings, "password").empty()));
  json.key("fps") += options.fps > 0 ? fmt::format("{}", options.fps) : "null";
  json.flag("skip_still", options.skip_still);
  sink::append_object(json.key("tags"), *options.tags);
  add_model(json, status.model.get());
  add_measures(json, status);
  add_rules(json, status);
  if (source.added) {
    append_json(json.key("settings"), public_settings(source.added->settings));
  }
}

}  // namespace saccade::server
