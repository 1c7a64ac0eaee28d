#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <vector>

#include "config/config.h"
#include "pipeline/resources.h"

namespace saccade::service {

// A config's model, compiled for each of its devices.
struct Engines {
  std::vector<pipeline::Resources> devices;
  // When the model's own files were written, so that one replaced in place counts as a change.
  std::vector<std::filesystem::file_time_type> written_at;

  const sink::Model& model() const { return *devices.front().model; }
};

// What has to be made anew to get from one config to another.
enum class Renewal { nothing, engines, decoders_too };

Renewal renewal_for(const Engines& running, const config::Config& before,
                    const config::Config& after);

struct EngineRequest {
  const config::Config& config;
  std::shared_ptr<Recorder> recorder;
  bool open_ended = false;               // More sources may come than the config has.
  const Engines* decoding_of = nullptr;  // Whose devices, decoders and pools stay in use.
  // Given the model's labels before it is compiled, which is slow. May throw.
  std::function<void(const std::vector<std::string>&)> check_labels;
};

// Throws UsageError.
Engines load_engines(const EngineRequest& request);

}  // namespace saccade::service
