#include "config/schema.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "base/text.h"
#include "config/value.h"
#include "engine/engine.h"
#include "pipeline/url.h"

namespace saccade::config {
namespace {

using model::ModelOptions;
using pipeline::PipelineOptions;
using pipeline::SourceOptions;
using sink::SinkOptions;

template <typename Options>
struct Field {
  std::string key;
  void (*read)(const Value&, Options&);
};

template <typename Options>
using Fields = std::vector<Field<Options>>;

template <typename Options>
std::vector<std::string> keys_of(const Fields<Options>& fields) {
  std::vector<std::string> keys;
  keys.reserve(fields.size());
  for (const Field<Options>& field : fields) {
    keys.push_back(field.key);
  }
  return keys;
}

// Wrong indentation puts a real key in the wrong section, so its own place is the best advice.
[[noreturn]] void refuse_key(const Value& member, const std::vector<std::string>& keys) {
  const Node& node = member.node();
  std::string advice = nearest(node.key, keys);
  for (const std::string& known : known_keys()) {
    if (known.ends_with("." + lower_case(node.key))) {
      advice = known;
      break;
    }
  }
  node.key_place.refuse(pipeline::without_credentials(member.path()),
                        fmt::format("unknown key; did you mean {}?", advice));
}

// In the fields' order, so that one may depend on an earlier one.
template <typename Options>
void read_fields(const Value& map, const Fields<Options>& fields, Options& options) {
  const std::vector<Value> members = map.members();
  const std::vector<std::string> keys = keys_of(fields);
  for (const Value& member : members) {
    if (std::find(keys.begin(), keys.end(), lower_case(member.node().key)) == keys.end()) {
      refuse_key(member, keys);
    }
  }
  for (const Field<Options>& field : fields) {
    for (const Value& member : members) {
      if (lower_case(member.node().key) == field.key && !member.is_null()) {
        field.read(member, options);
      }
    }
  }
}

float read_fraction(const Value& value) {
  return static_cast<float>(value.number(0, 1, "a number from 0 to 1"));
}

void read_model_path(const Value& value, ModelOptions& options) {
  if (!options.name.empty()) {
    value.refuse("give the model's name or its path, not both");
  }
  options.path = value.file_path();
}

void read_classes(const Value& value, ModelOptions& options) {
  if (value.is_scalar()) {
    std::istringstream labels(value.text());
    for (std::string label; std::getline(labels, label, ',');) {
      options.classes.emplace_back(trim(label));
    }
    return;
  }
  for (const Value& item : value.items()) {
    options.classes.push_back(item.text("a label"));
  }
}

void read_max_detections(const Value& value, ModelOptions& options) {
  constexpr int most = model::max_detections_limit;
  options.max_detections =
      static_cast<int>(value.integer(1, most, fmt::format("a whole number from 1 to {}", most)));
}

Fields<ModelOptions> model_fields() {
  return {
      {"name", [](const Value& in, ModelOptions& out) { out.name = lower_case(in.text()); }},
      {"path", read_model_path},
      {"family", [](const Value& in, ModelOptions& out) { out.family = lower_case(in.text()); }},
      {"labels", [](const Value& in, ModelOptions& out) { out.labels = in.file_path(); }},
      {"confidence",
       [](const Value& in, ModelOptions& out) { out.confidence = read_fraction(in); }},
      {"iou", [](const Value& in, ModelOptions& out) { out.iou = read_fraction(in); }},
      {"classes", read_classes},
      {"max_detections", read_max_detections},
  };
}

void read_decoder(const Value& value, PipelineOptions& options) {
  using video::DecoderChoice;
  options.decoder = value.choice<DecoderChoice>({{"auto", DecoderChoice::automatic},
                                                 {"gpu", DecoderChoice::gpu},
                                                 {"cpu", DecoderChoice::cpu}});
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
  };
}

// A source's own tags join the defaults. One with no value removes a default.
void read_tags(const Value& value, SourceOptions& options) {
  constexpr std::size_t most = 64;
  const std::vector<Value> members = value.members();
  if (members.size() > most) {
    value.refuse(fmt::format("expected at most {} tags, got {}", most, members.size()));
  }
  for (const Value& member : members) {
    const std::string& key = member.node().key;
    std::erase_if(options.tags, [&](const auto& tag) { return tag.first == key; });
    if (!member.is_null()) {
      const bool blank = member.is_scalar() && member.node().text.empty();
      options.tags.emplace_back(key, blank ? "" : member.text());
    }
  }
}

Fields<SourceOptions> source_default_fields() {
  return {
      {"fps", [](const Value& in,
                 SourceOptions& out) { out.fps = in.number(1e-9, 1e9, "a positive number"); }},
      {"max_frames",
       [](const Value& in, SourceOptions& out) {
         out.max_frames = in.integer(1, 1'000'000'000'000'000, "a positive whole number");
       }},
      {"tags", read_tags},
  };
}

void read_url(const Value& value, SourceOptions& options) {
  const std::string given = value.text("a path");
  options.url = pipeline::is_url(given) ? given : value.file_path().string();
  options.name = given;
}

Fields<SourceOptions> source_fields() {
  Fields<SourceOptions> fields = source_default_fields();
  fields.push_back({"url", read_url});
  fields.push_back({"name", [](const Value& in, SourceOptions& out) { out.name = in.text(); }});
  return fields;
}

void refuse_repeated_name(const Value& item, std::map<std::string, std::string>& owners) {
  for (const Value& member : item.members()) {
    if (lower_case(member.node().key) == "name" && !member.is_null() &&
        !owners.emplace(member.text(), item.path()).second) {
      member.refuse(fmt::format("{} already has this name", owners.at(member.text())));
    }
  }
}

void read_sources(const Value& value, Config& config) {
  const Fields<SourceOptions> fields = source_fields();
  std::map<std::string, std::string> owners;
  for (const Value& item : value.items()) {
    SourceOptions& source = config.sources.emplace_back(config.source_defaults);
    if (item.is_scalar()) {
      read_url(item, source);
      continue;
    }
    read_fields(item, fields, source);
    if (source.url.empty()) {
      item.refuse("a source needs a url: the path of a file or a folder");
    }
    refuse_repeated_name(item, owners);
  }
}

void read_sink_type(const Value& value, SinkOptions& options) {
  using Type = SinkOptions::Type;
  options.type = value.choice<Type>({{"file", Type::file}, {"stdout", Type::standard_output}});
}

Fields<SinkOptions> sink_fields() {
  return {{"type", read_sink_type},
          {"path", [](const Value& in, SinkOptions& out) { out.path = in.file_path(); }}};
}

void read_sinks(const Value& value, Config& config) {
  config.sinks.clear();
  for (const Value& item : value.items()) {
    SinkOptions options{.type = SinkOptions::Type::file};
    read_fields(item, sink_fields(), options);
    const bool is_file = options.type == SinkOptions::Type::file;
    if (is_file == options.path.empty()) {
      item.refuse(is_file ? "a file sink needs a path" : "a stdout sink takes no path");
    }
    if (std::find(config.sinks.begin(), config.sinks.end(), options) != config.sinks.end()) {
      item.refuse("an earlier sink already writes there");
    }
    config.sinks.push_back(options);
  }
}

void read_device(const Value& value, Config& config) {
  constexpr std::string_view expected = "auto, cpu, cuda or cuda:N";
  const std::optional<gpu::DeviceChoice> choice = gpu::parse_device_choice(value.text(expected));
  if (!choice) {
    value.mismatch(expected);
  }
  config.device = *choice;
}

void read_log_level(const Value& value, Config& config) {
  using log::Level;
  config.log_level = value.choice<Level>({{"debug", Level::debug},
                                          {"info", Level::info},
                                          {"warning", Level::warning},
                                          {"error", Level::error}});
}

Fields<Config> log_fields() {
  return {{"level", read_log_level}};
}

Fields<Config> top_fields() {
  return {
      {"model", [](const Value& in, Config& out) { read_fields(in, model_fields(), out.model); }},
      {"device", read_device},
      {"pipeline",
       [](const Value& in, Config& out) { read_fields(in, pipeline_fields(), out.pipeline); }},
      {"source_defaults",
       [](const Value& in, Config& out) {
         read_fields(in, source_default_fields(), out.source_defaults);
       }},
      {"sources", read_sources},
      {"sinks", read_sinks},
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
  const std::map<std::string, std::vector<std::string>> sections{
      {"model", keys_of(model_fields())},
      {"pipeline", keys_of(pipeline_fields())},
      {"source_defaults", keys_of(source_default_fields())},
      {"sources", keys_of(source_fields())},
      {"sinks", keys_of(sink_fields())},
      {"log", keys_of(log_fields())}};
  std::vector<std::string> keys;
  for (const std::string& top : keys_of(top_fields())) {
    if (!sections.contains(top)) {
      keys.push_back(top);
      continue;
    }
    for (const std::string& key : sections.at(top)) {
      keys.push_back(
          fmt::format("{}{}.{}", top, top == "sources" || top == "sinks" ? "[]" : "", key));
    }
  }
  return keys;
}

}  // namespace saccade::config
