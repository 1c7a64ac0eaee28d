#include "server/status_json.h"

#include "saccade/version.h"
#include "server/json_object.h"

namespace saccade::server {
namespace {

void add_run(JsonObject run, const service::Status& status) {
  run.text("id", status.run.id);
  run.number("uptime_seconds", status.statistics.seconds);
  run.count("reloads", status.reloads);
}

void add_model(JsonObject model, const sink::RunInfo& run) {
  model.text("name", run.model_name);
  model.text("sha256", run.model_sha256);
  model.list("labels", run.labels, append_string);
}

void append_model(std::string& out, const std::shared_ptr<const sink::Model>& model) {
  add_model(JsonObject(out), {"", model->name, model->sha256, model->labels});
}

void add_totals(JsonObject totals, const pipeline::Statistics& statistics) {
  totals.count("sources", statistics.sources);
  totals.count("frames", statistics.delivered.frames);
  totals.count("detections", statistics.delivered.detections);
  totals.count("batches", statistics.batches.batches);
  totals.count("batch_frames", statistics.batches.frames);
  totals.count("batch_slots", statistics.batches.places);
  totals.number("cpu_seconds", statistics.cpu_seconds);
}

void append_classifier(std::string& out, const pipeline::ClassifierStatus& status) {
  JsonObject json(out);
  json.text("name", status.name);
  json.text("model", status.model);
  json.text("sha256", status.sha256);
  json.count("crops", status.crops);
  json.count("batches", status.batches);
  json.count("capped", status.capped);
  json.count("dropped", status.dropped);
}

void append_device(std::string& out, const service::DeviceStatus& device) {
  JsonObject json(out);
  json.text("name", device.name);
  json.count("total_memory", device.total_memory);
  json.count("free_memory", device.free_memory);
  json.count("host_pool_bytes", device.host_pool.current);
  json.count("device_pool_bytes", device.device_pool.current);
}

void add_stages(JsonObject& status, const StageTotals& totals) {
  std::vector<Stage> at_work;
  for (std::size_t index = 0; index < stage_count; ++index) {
    if (totals.at(index).spans > 0) {
      at_work.push_back(static_cast<Stage>(index));
    }
  }
  status.list("stages", at_work, [&](std::string& out, Stage stage) {
    const StageTotal& total = total_of(totals, stage);
    JsonObject json(out);
    json.text("name", stage_name(stage));
    json.count("frames", total.frames);
    json.number("seconds", total.seconds, 6);
    json.number("busy_seconds", total.busy_seconds, 6);
    json.count("bytes", total.bytes);
    json.number("ms_per_frame", 1000 * seconds_per_frame(totals, stage), 4);
  });
}

void add_verdict(JsonObject json, const pipeline::Verdict& verdict) {
  json.text("part", to_string(verdict.bottleneck));
  json.text("evidence", verdict.evidence);
  json.text("advice", verdict.advice);
}

void append_sink(std::string& out, const sink::SinkStatus& status) {
  JsonObject json(out);
  json.text("name", status.name);
  json.flag("healthy", status.healthy);
  json.count("delivered", status.delivered);
  json.count("dropped", status.dropped);
  json.count("waiting", status.waiting);
  json.count("stored_bytes", status.stored_bytes);
}

void add_status(JsonObject json, const service::Status& status, bool token_required) {
  json.text("version", version());
  add_run(json.object("run"), status);
  add_model(json.object("model"), status.run);
  json.list("models", status.models, append_model);
  add_totals(json.object("totals"), status.statistics);
  json.list("classifiers", status.statistics.classifiers, append_classifier);
  json.list("devices", status.devices, append_device);
  add_stages(json, status.stages);
  if (status.verdict) {
    add_verdict(json.object("bottleneck"), *status.verdict);
  } else {
    json.key("bottleneck") += "null";
  }
  json.list("sinks", status.sinks, append_sink);
  json.flag("token_required", token_required);
}

}  // namespace

std::string status_json(const service::Status& status, bool token_required) {
  std::string out;
  add_status(JsonObject(out), status, token_required);
  return out;
}

}  // namespace saccade::server
