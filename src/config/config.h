#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/log.h"
#include "config/http_options.h"
#include "config/shard.h"
#include "gpu/device.h"
#include "model/options.h"
#include "pipeline/options.h"
#include "sink/evidence/evidence.h"
#include "sink/history/options.h"
#include "sink/options.h"

namespace saccade::config {

// The config's `privacy` section.
struct PrivacyOptions {
  std::vector<std::string> blur;  // Labels.

  friend bool operator==(const PrivacyOptions&, const PrivacyOptions&) = default;
};

struct Config {
  model::ModelOptions model;
  gpu::DeviceChoice device;
  pipeline::PipelineOptions pipeline;
  pipeline::SourceOptions source_defaults;
  std::vector<pipeline::SourceOptions> sources;  // With the defaults applied. Some are folders.
  std::vector<sink::SinkOptions> sinks{{}};
  std::filesystem::path annotate;
  log::Level log_level = log::Level::info;
  log::Format log_format = log::Format::text;
  std::vector<gpu::DeviceChoice> more_devices;  // The rest of a `device` list.
  track::TrackerOptions tracker;
  sink::EvidenceOptions evidence;
  HttpOptions http;
  std::filesystem::path state_folder;  // See find_state_folder().
  bool watch = false;                  // Reloads the file whenever it changes.
  Shard shard;
  std::vector<model::ClassifierOptions> classifiers;
  sink::HistoryOptions history;
  PrivacyOptions privacy;

  friend bool operator==(const Config&, const Config&) = default;
};

// The command line, as typed. Flags beat --set, which beats the file.
struct Flags {
  std::optional<std::string> config;
  std::vector<std::string> assignments;
  // These two together replace the file's sources.
  std::vector<std::string> sources;
  std::optional<std::string> sources_from;
  std::optional<std::string> output;  // Replaces the file's sinks.
  std::optional<std::string> annotate;
  std::optional<std::string> model;
  std::optional<std::string> confidence;
  std::optional<std::string> fps;
  std::optional<std::string> max_frames;
  std::optional<std::string> device;
  std::optional<std::string> decoder;
  std::optional<std::string> transfer;
  std::optional<std::string> log_level;
  std::optional<std::string> trace;  // Has no key: it is for one run.
  std::optional<std::string> log_format;
  std::optional<std::string> shard;
  bool resume = false;
  bool overwrite = false;
  std::optional<std::string> start;
  std::optional<std::string> end;
};

// Throws UsageError.
Config load_config(const Flags& flags);

// When `model` describes no network and every source names one, one of theirs becomes the run's, so
// that the default model is not fetched for nothing. load_config() does this.
void choose_run_model(Config& config);

// Whether a source has a `ground`, or those that are added later get one.
bool has_ground(const Config& config);

// Where the API's sources, spools, history and evidence are kept. Unless the config sets it,
// each config file and shard has a folder of its own under the user's state folder.
std::filesystem::path find_state_folder(const Config& config, const Flags& flags);

}  // namespace saccade::config
