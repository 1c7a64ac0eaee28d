#include "config/schema.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "config/sections.h"
#include "engine/engine.h"

namespace saccade::config {
namespace {

using pipeline::PipelineOptions;

void read_decoder(const Value& value, PipelineOptions& options) {
  using video::DecoderChoice;
  options.decoder = value.choice<DecoderChoice>({{"auto", DecoderChoice::automatic},
                                                 {"gpu", DecoderChoice::gpu},
                                                 {"cpu", DecoderChoice::cpu},
                                                 {"both", DecoderChoice::both}});
}

void read_transfer(const Value& value, PipelineOptions& options) {
  options.transfer.mode = value.choice<Memory>({{"pageable", Memory::pageable},
                                                {"pinned", Memory::pinned},
                                                {"managed", Memory::managed},
                                                {"mapped", Memory::mapped}});
}

void read_write_combined(const Value& value, PipelineOptions& options) {
  gpu::TransferOptions& transfer = options.transfer;
  transfer.write_combined = value.boolean();
  if (transfer.write_combined && transfer.mode != Memory::pinned &&
      transfer.mode != Memory::mapped) {
    value.refuse(fmt::format("only pinned and mapped memory can be write-combined, not {}",
                             gpu::to_string(transfer.mode)));
  }
}

void read_completion(const Value& value, PipelineOptions& options) {
  using engine::Completion;
  options.completion =
      value.choice<Completion>({{"event", Completion::event}, {"callback", Completion::callback}});
}

Fields<PipelineOptions> pipeline_fields() {
  return {
      {"batch", [](const Value& in,
                   PipelineOptions& out) { out.batch = in.size_or_auto(engine::max_batch); }},
      {"lanes", [](const Value& in,
                   PipelineOptions& out) { out.lanes = in.size_or_auto(engine::max_lanes); }},
      {"max_wait_ms",
       [](const Value& in, PipelineOptions& out) {
         out.max_wait_ms = in.number(0, 10'000, "a number from 0 to 10000");
       }},
      {"max_lag_ms",
       [](const Value& in, PipelineOptions& out) {
         out.max_lag_ms = in.number(0, 60'000, "a number from 0 to 60000");
       }},
      {"lane_timeout",
       [](const Value& in, PipelineOptions& out) {
         out.lane_timeout = in.number(0.001, 3600, "seconds, from 0.001 to 3600");
       }},
      {"decoder", read_decoder},
      {"transfer", read_transfer},
      {"write_combined", read_write_combined},
      {"prefetch",
       [](const Value& in, PipelineOptions& out) { out.transfer.prefetch = in.boolean(); }},
      {"completion", read_completion},
      {"host_memory_mb",
       [](const Value& in, PipelineOptions& out) {
         out.host_memory_mb = in.size_or_auto(pipeline::host_memory_mb_limit);
       }},
      {"graph", [](const Value& in, PipelineOptions& out) { out.graph = in.boolean(); }},
      {"max_open_sources",
       [](const Value& in, PipelineOptions& out) {
         out.max_open_sources = in.size_or_auto(pipeline::max_open_sources_limit);
       }},
      {"max_decoders_per_file",
       [](const Value& in, PipelineOptions& out) {
         out.max_decoders_per_file = in.size_or_auto(pipeline::max_open_sources_limit);
       }},
  };
}

gpu::DeviceChoice read_device_choice(const Value& value) {
  constexpr std::string_view expected = "auto, cpu, cuda or cuda:N";
  const std::optional<gpu::DeviceChoice> choice = gpu::parse_device_choice(value.text(expected));
  if (!choice) {
    value.mismatch(expected);
  }
  return *choice;
}

void read_device(const Value& value, Config& config) {
  constexpr std::size_t most = 16;
  if (value.node().kind != Node::Kind::list) {
    config.device = read_device_choice(value);
    return;
  }
  const std::vector<Value> items = value.items();
  if (items.empty() || items.size() > most) {
    value.refuse(fmt::format("expected 1 to {} devices, got {}", most, items.size()));
  }
  for (const Value& item : items) {
    const gpu::DeviceChoice choice = read_device_choice(item);
    if (items.size() > 1 && choice.kind != gpu::DeviceChoice::Kind::cuda) {
      item.mismatch("a card, such as cuda:0");
    }
    (&item == items.data() ? config.device : config.more_devices.emplace_back()) = choice;
  }
}

void read_log_level(const Value& value, Config& config) {
  using log::Level;
  config.log_level = value.choice<Level>({{"debug", Level::debug},
                                          {"info", Level::info},
                                          {"warning", Level::warning},
                                          {"error", Level::error}});
}

void read_log_format(const Value& value, Config& config) {
  using log::Format;
  config.log_format = value.choice<Format>({{"text", Format::text}, {"json", Format::json}});
}

Fields<Config> log_fields() {
  return {{"level", read_log_level}, {"format", read_log_format}};
}

Fields<Config> top_fields() {
  return {
      {"model", read_model},
      {"classifiers", read_classifiers},
      {"device", read_device},
      {"pipeline",
       [](const Value& in, Config& out) { read_fields(in, pipeline_fields(), out.pipeline); }},
      {"source_defaults", read_source_defaults},
      {"sources", read_sources},
      {"tracker", read_tracker},
      {"sinks", read_sinks},
      {"evidence", read_evidence},
      {"privacy", read_privacy},
      {"history", read_history},
      {"http", read_http},
      {"state_folder", [](const Value& in, Config& out) { out.state_folder = in.file_path(); }},
      {"watch", [](const Value& in, Config& out) { out.watch = in.boolean(); }},
      {"annotate", [](const Value& in, Config& out) { out.annotate = in.file_path(); }},
      {"log", [](const Value& in, Config& out) { read_fields(in, log_fields(), out); }},
  };
}

}  // namespace

Config read_config(const Node& root) {
  Config config;
  if (root.kind != Node::Kind::null) {
    read_fields(Value(root, ""), top_fields(), config);
  }
  return config;
}

std::vector<std::string> known_keys() {
  std::vector<std::string> keys{"device", "annotate", "state_folder", "watch"};
  for (const std::vector<std::string>& section :
       {model_keys(), keys_under("pipeline.", pipeline_fields()), tracker_keys(), source_keys(),
        sink_keys(), evidence_keys(), privacy_keys(), history_keys(), http_keys(),
        keys_under("log.", log_fields()), classifier_keys()}) {
    keys.insert(keys.end(), section.begin(), section.end());
  }
  return keys;
}

}  // namespace saccade::config
