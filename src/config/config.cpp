#include "config/config.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "base/encoding/sha256.h"
#include "base/error.h"
#include "base/files.h"
#include "base/secrets/passwords.h"
#include "base/text.h"
#include "config/override.h"
#include "config/schema.h"
#include "pipeline/sources/source_list.h"
#include "sink/sink_types.h"
#include "video/file/standard_input.h"

namespace saccade::config {
namespace {

Node read_document(const std::optional<std::string>& path) {
  if (!path) {
    return parse_document("", {"--set"});
  }
  Node root = parse_document(read_text_file(*path, file_size_limit), {*path, true});
  if (root.kind != Node::Kind::null && root.kind != Node::Kind::map) {
    root.place.refuse("", "expected keys and values, such as `device: auto`");
  }
  return root;
}

bool names_a_file(const std::string& model) {
  std::error_code absent;
  return model.find('/') != model.npos || lower_case(model).ends_with(".onnx") ||
         std::filesystem::is_regular_file(model, absent);
}

// A model's name and its path are one choice, so setting either drops the other.
void change_key(Node& root, const Override& change) {
  const std::string key = lower_case(change.key);
  if (("." + key).ends_with(".model.name") || ("." + key).ends_with(".model.path")) {
    const std::string other =
        key.substr(0, key.rfind('.')) + (key.ends_with("name") ? ".path" : ".name");
    if (!change.is_yaml) {
      apply_override(root, {other, "", change.flag, true});
    }
  }
  apply_override(root, change);
}

void apply_flags(Node& root, const Flags& flags) {
  const auto set = [&](const char* key, const std::optional<std::string>& value, const char* flag) {
    if (value) {
      change_key(root, {key, *value, flag});
    }
  };
  set(flags.model && names_a_file(*flags.model) ? "model.path" : "model.name", flags.model,
      "--model");
  set("model.confidence", flags.confidence, "--confidence");
  set("device", flags.device, "--device");
  set("pipeline.decoder", flags.decoder, "--decoder");
  set("pipeline.transfer", flags.transfer, "--transfer");
  set("source_defaults.fps", flags.fps, "--fps");
  set("source_defaults.max_frames", flags.max_frames, "--max-frames");
  set("source_defaults.start", flags.start, "--start");
  set("source_defaults.end", flags.end, "--end");
  set("annotate", flags.annotate, "--annotate");
  set("log.level", flags.log_level, "--log-level");
  set("log.format", flags.log_format, "--log-format");
  if (flags.output) {
    change_key(root,
               {"sinks", *flags.output == "-" ? "[{type: stdout}]" : "[{type: file}]", "-o", true});
    set("sinks[0].path", *flags.output == "-" ? std::nullopt : flags.output, "-o");
  }
}

void replace_sources(Config& config, const Flags& flags) {
  std::vector<std::string> urls = flags.sources;
  if (flags.sources_from) {
    const std::vector<std::string> listed = pipeline::read_source_list(*flags.sources_from);
    if (listed.empty() && urls.empty()) {
      throw UsageError(
          fmt::format("--sources-from: {} lists no sources",
                      *flags.sources_from == "-" ? "standard input" : *flags.sources_from));
    }
    urls.insert(urls.end(), listed.begin(), listed.end());
  }
  if (!urls.empty()) {
    config.sources.clear();
  }
  for (const std::string& url : urls) {
    if (url.empty()) {
      throw UsageError("a source's path is empty");
    }
    pipeline::SourceOptions& source = config.sources.emplace_back(config.source_defaults);
    source.url = url;
    // A mistyped URL would be taken for a path, and paths are shown.
    std::error_code absent;
    if (std::string shown = without_password(url);
        shown != url && !is_url(url) && !std::filesystem::exists(url, absent)) {
      source.url = std::move(shown);
    }
    source.name = source.url;
  }
}

void refuse_second_reader(const Flags& flags, const std::string& source) {
  const char* other = video::is_standard_input(flags.sources_from.value_or("")) ? "--sources-from"
                      : flags.config == video::standard_input_path              ? "--config"
                                                                                : nullptr;
  if (other != nullptr && video::is_standard_input(source)) {
    throw UsageError(
        fmt::format("{} and the source {} cannot both read standard input", other, source));
  }
}

std::filesystem::path user_state_folder() {
  const auto variable = [](const char* name) -> std::filesystem::path {
    const char* value = std::getenv(name);
    return value == nullptr ? "" : value;
  };
  if (std::filesystem::path own = variable("SACCADE_STATE"); !own.empty()) {
    return own;
  }
  if (const std::filesystem::path shared = variable("XDG_STATE_HOME"); shared.is_absolute()) {
    return shared / "saccade";
  }
  return variable("HOME") / ".local/state/saccade";
}

}  // namespace

std::filesystem::path find_state_folder(const Config& config, const Flags& flags) {
  std::filesystem::path folder = config.state_folder;
  if (folder.empty() && flags.config) {
    // Links are not followed: Kubernetes points one at a new folder for each edit.
    const std::filesystem::path file = std::filesystem::absolute(*flags.config).lexically_normal();
    folder =
        user_state_folder() / fmt::format("{}-{:.8}", file.stem().string(), sha256(file.string()));
  } else if (folder.empty()) {
    folder = user_state_folder() / "default";
  }
  return flags.shard ? folder / fmt::format("shard-{}", config.shard.index) : folder;
}

bool has_ground(const Config& config) {
  const auto has_one = [](const pipeline::SourceOptions& source) {
    return source.rules->ground.has_value();
  };
  return has_one(config.source_defaults) || std::ranges::any_of(config.sources, has_one);
}

void choose_run_model(Config& config) {
  using pipeline::SourceOptions;
  const model::ModelOptions unnamed{.confidence = config.model.confidence,
                                    .iou = config.model.iou,
                                    .max_detections = config.model.max_detections,
                                    .precision = config.model.precision};
  const std::span<SourceOptions> sources =
      config.sources.empty() ? std::span(&config.source_defaults, 1) : config.sources;
  if (config.model != unnamed ||
      !std::ranges::all_of(sources, [](const auto& one) { return one.model->names_a_network(); })) {
    return;
  }
  // Neighbours that share a model go on sharing it.
  Shared<pipeline::SourceModel> before;
  Shared<pipeline::SourceModel> after;
  for (SourceOptions& source : sources) {
    if (source.model != before) {
      after = before = source.model;
      after.edit().confidence = before->confidence ? before->confidence : unnamed.confidence;
    }
    source.model = after;
  }
  for (const SourceOptions& candidate : sources) {
    const pipeline::SourceModel& own = candidate.model;
    model::ModelOptions run = pipeline::resolve(
        {own.name, own.path, own.family, own.labels, own.size, own.preprocessing}, unnamed);
    run.confidence = unnamed.confidence;
    // Another source on that network must not come to inherit this one's labels or size.
    if (std::ranges::all_of(sources, [&](const SourceOptions& source) {
          return resolve(source.model, run) == resolve(source.model, unnamed);
        })) {
      config.model = run;
      return;
    }
  }
}

Config load_config(const Flags& flags) {
  // Before a video is read as text.
  for (const std::string& source : flags.sources) {
    refuse_second_reader(flags, source);
  }
  Node root = read_document(flags.config);
  for (const std::string& assignment : flags.assignments) {
    change_key(root, parse_assignment(assignment));
  }
  apply_flags(root, flags);
  Config config = read_config(root);
  if (flags.shard) {
    config.shard = parse_shard(*flags.shard);
  }
  if (config.shard.count > 1) {
    for (sink::SinkOptions& options : config.sinks) {
      type_of(options).fit_to_shard(options.remote, config.shard.index);
    }
  }
  const auto set_confidence = [&](Shared<pipeline::SourceModel>& own) {
    if (flags.confidence && own != pipeline::SourceModel{}) {
      own.edit().confidence = config.model.confidence;
    }
  };
  set_confidence(config.source_defaults.model);
  for (pipeline::SourceOptions& source : config.sources) {
    source.fps = flags.fps ? config.source_defaults.fps : source.fps;
    source.max_frames = flags.max_frames ? config.source_defaults.max_frames : source.max_frames;
    source.start = flags.start ? config.source_defaults.start : source.start;
    source.end = flags.end ? config.source_defaults.end : source.end;
    set_confidence(source.model);
  }
  replace_sources(config, flags);
  for (const pipeline::SourceOptions& source : config.sources) {
    refuse_second_reader(flags, source.url);
  }
  choose_run_model(config);
  return config;
}

}  // namespace saccade::config
