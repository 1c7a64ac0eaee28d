#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/log.h"
#include "gpu/device.h"
#include "model/options.h"
#include "pipeline/options.h"
#include "sink/options.h"

namespace saccade::config {

struct Config {
  model::ModelOptions model;
  gpu::DeviceChoice device;
  pipeline::PipelineOptions pipeline;
  pipeline::SourceOptions source_defaults;
  std::vector<pipeline::SourceOptions> sources;  // With the defaults applied. Some are folders.
  std::vector<sink::SinkOptions> sinks{{}};
  std::filesystem::path annotate;
  log::Level log_level = log::Level::info;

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
};

// Throws UsageError.
Config load_config(const Flags& flags);

}  // namespace saccade::config
