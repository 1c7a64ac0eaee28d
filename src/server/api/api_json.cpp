#include "server/api/api_json.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

#include "base/encoding/json.h"
#include "base/rounding.h"
#include "base/text.h"
#include "saccade/version.h"
#include "server/api/json_tree.h"
#include "server/api/rules_json.h"
#include "server/api/source_body.h"

namespace saccade::server {
namespace {

using Json = nlohmann::ordered_json;
using pipeline::SourceStatus;

std::string text_of(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Json region_json(const std::optional<Box>& region) {
  // A float's digits past these are noise.
  const auto rounded = [](double edge) { return std::round(edge * 1e6) / 1e6; };
  return region ? Json{rounded(region->left), rounded(region->top), rounded(region->right),
                       rounded(region->bottom)}
                : Json();
}

Json tiles_json(const TileGrid& tiles) {
  return tiles.columns > 0 ? Json{tiles.columns, tiles.rows} : Json("auto");
}

Json time_json(WallTime time) {
  std::string text;
  append_time(text, time);
  return text;
}

Json model_json(const std::shared_ptr<const result::ModelInfo>& model) {
  return {{"name", model->name}, {"sha256", model->sha256}, {"labels", model->labels}};
}

Json totals_json(const pipeline::Statistics& statistics) {
  return {{"sources", statistics.sources},
          {"frames", statistics.delivered.frames},
          {"detections", statistics.delivered.detections},
          {"batches", statistics.batches.batches},
          {"batch_frames", statistics.batches.frames},
          {"batch_slots", statistics.batches.places},
          {"cpu_seconds", rounded(statistics.cpu_seconds, 3)}};
}

Json classifier_json(const pipeline::ClassifierStatus& status) {
  return {{"name", status.name},      {"model", status.model},     {"sha256", status.sha256},
          {"crops", status.crops},    {"batches", status.batches}, {"capped", status.capped},
          {"dropped", status.dropped}};
}

Json device_json(const service::DeviceStatus& device) {
  return {{"name", device.name},
          {"total_memory", device.total_memory},
          {"free_memory", device.free_memory},
          {"host_pool_bytes", device.host_pool.current},
          {"device_pool_bytes", device.device_pool.current}};
}

Json stages_json(const StageTotals& totals) {
  Json stages = Json::array();
  for (std::size_t index = 0; index < stage_count; ++index) {
    const auto stage = static_cast<Stage>(index);
    if (const StageTotal& total = total_of(totals, stage); total.spans > 0) {
      stages.push_back({{"name", stage_name(stage)},
                        {"frames", total.frames},
                        {"seconds", rounded(total.seconds, 6)},
                        {"busy_seconds", rounded(total.busy_seconds, 6)},
                        {"bytes", total.bytes},
                        {"ms_per_frame", rounded(1000 * seconds_per_frame(totals, stage), 4)}});
    }
  }
  return stages;
}

Json verdict_json(const pipeline::Verdict& verdict) {
  return {{"part", to_string(verdict.bottleneck)},
          {"evidence", verdict.evidence},
          {"advice", verdict.advice}};
}

Json sink_json(const sink::SinkStatus& status) {
  return {{"name", status.name},           {"healthy", status.healthy},
          {"delivered", status.delivered}, {"dropped", status.dropped},
          {"waiting", status.waiting},     {"stored_bytes", status.stored_bytes}};
}

void add_rules(Json& json, const SourceView& source) {
  json["rules_origin"] = source.rules_origin();
  json.update(rules_json(source.status.options.rules));
  for (Json& zone : json["zones"]) {
    const result::RuleCounts counts = counts_of(source.status, zone["name"]);
    if (zone.contains("crowd")) {
      zone["crowded"] = counts.crowded;
    }
    zone["entered"] = counts.in;
    zone["exited"] = counts.out;
    zone["dwells"] = counts.dwells;
    zone["occupancy"] = counts.occupancy;
  }
  for (Json& line : json["lines"]) {
    const result::RuleCounts counts = counts_of(source.status, line["name"]);
    line["in"] = counts.in;
    line["out"] = counts.out;
  }
}

void add_measures(Json& json, const SourceStatus& status) {
  const auto& counts = status.latency.counts;
  const double timed = std::accumulate(counts.begin(), counts.end(), 0.0);
  json["analysed_fps"] = rounded(status.fps, 2);
  json["mean_latency_ms"] = rounded(timed > 0 ? 1000 * status.latency.sum / timed : 0, 3);
  json["reconnects"] = status.reconnects;
  json["asleep"] = status.sleep.asleep;
  json["wakes"] = status.sleep.wakes;
  json["wakes_refused"] = status.sleep.refusals;
  json["width"] = status.width;
  json["height"] = status.height;
  json["codec"] = status.codec;
  json["decoder"] = decoder_of(status);
  json["device"] = status.device_index;
  json["frames"] = {{"received", status.frames.received},   {"analysed", status.frames.analysed},
                    {"skipped", status.frames.skipped},     {"dropped", status.frames.dropped},
                    {"undecoded", status.frames.undecoded}, {"still", status.frames.still},
                    {"asleep", status.sleep.frames}};
}

}  // namespace

std::string status_json(const service::Status& status, bool token_required, bool read_only) {
  const sink::RunInfo& run = status.run;
  const double uptime = rounded(status.statistics.seconds, 3);
  return text_of(
      {{"version", version()},
       {"run", {{"id", run.id}, {"uptime_seconds", uptime}, {"reloads", status.reloads}}},
       {"model", {{"name", run.model_name}, {"sha256", run.model_sha256}, {"labels", run.labels}}},
       {"models", list_of(status.models, model_json)},
       {"totals", totals_json(status.statistics)},
       {"classifiers", list_of(status.statistics.classifiers, classifier_json)},
       {"devices", list_of(status.devices, device_json)},
       {"stages", stages_json(status.stages)},
       {"bottleneck", status.verdict ? verdict_json(*status.verdict) : Json()},
       {"sinks", list_of(status.sinks, sink_json)},
       {"token_required", token_required},
       {"read_only", read_only}});
}

std::string source_json(const SourceView& source) {
  const SourceStatus& status = source.status;
  const pipeline::SourceOptions& options = status.options;
  const std::string url = without_credentials(options.url);
  const bool has_password =
      url != options.url || !options.camera.password.empty() ||
      (source.added && !member_text(source.added->settings, "password").empty());
  // The library would mend a name that is not UTF-8 in another way than the records do.
  Json json{{"name", valid_utf8(options.name)},
            {"url", valid_utf8(url)},
            {"origin", source.origin()},
            {"live", status.is_camera},
            {"state", source.state()},
            {"cause", status.cause},
            {"since", time_json(status.since)},
            {"has_password", has_password},
            {"fps", options.fps > 0 ? Json(options.fps) : Json()},
            {"start", options.start},
            {"end", std::isfinite(options.end) ? Json(options.end) : Json()},
            {"recorded_at", options.recorded_at ? time_json(*options.recorded_at) : Json()},
            {"skip_still", options.skip_still},
            {"region", region_json(options.region)},
            {"tiles", tiles_json(options.tiles)},
            {"sleep", options.camera.sleep},
            {"private", status.is_private},
            {"tags", Json::object()},
            {"model", nullptr}};
  for (const auto& [key, value] : *options.tags) {
    json["tags"][key] = value;
  }
  if (status.model) {
    json["model"] = {{"name", status.model->name}, {"sha256", status.model->sha256}};
  }
  add_measures(json, status);
  add_rules(json, source);
  std::string text = text_of(json);
  if (source.added) {
    text.back() = ',';
    append_json(text += R"("settings":)", public_settings(source.added->settings));
    text += '}';
  }
  return text;
}

std::string source_rules_json(const SourceView& source) {
  Json json{{"origin", source.rules_origin()}};
  json.update(rules_json(source.status.options.rules));
  return text_of(json);
}

std::string sources_json(std::span<const SourceView> sources) {
  std::vector<std::string> items;
  std::ranges::transform(sources, std::back_inserter(items), source_json);
  return fmt::format(R"({{"sources":[{}]}})", join(items, ","));
}

}  // namespace saccade::server
