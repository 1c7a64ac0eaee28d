#pragma once

#include <memory>
#include <optional>
#include <span>

#include "bench/tune/tune.h"
#include "bench/tune/tune_sources.h"
#include "model/model.h"
#include "pipeline/sizing/resources.h"

namespace saccade::bench::tune {

// The real pipeline, rebuilt for one setting after another around sources that stay open.
// Everything throws Error when the setting cannot run.
class Rig {
 public:
  // The sources must outlive it.
  Rig(const config::Config& config, std::span<const pipeline::SourceOptions> sources);

  const std::optional<gpu::Device>& device() const { return device_; }
  const model::Model& detector() const { return detector_; }

  // Builds the setting's engine, and gives its number of lanes.
  int load(const Setting& setting);

  // Opens the sources to see what memory they take. For the card's decoders, call it first of all.
  Decoding survey(const Setting& setting, double seconds);

  // What the first route that was opened found.
  const Camera& camera() const { return camera_; }

  // Of the sources that have `sleep`.
  std::optional<Keyframes> survey_keyframes(const Setting& setting, double seconds);

  double saturated_rate(const Setting& setting, double seconds);

  // Cameras offer `load` frames a second together.
  Reading paced(const Setting& setting, double load, double limit_ms, double seconds);

  // The engine alone, on frames that lie on the card if it decoded any.
  double compute_rate(const Setting& setting, double seconds);
  bool has_frames_on_card() const { return on_card_ != nullptr; }

  // Where the setting's sources are decoded, with its engine loaded and those sources left out.
  double free_bytes(const Setting& setting, const Decoding& decoding);

  // How many decoders of the first source the card gives at once. It closes the open sources.
  DecoderCount count_card_decoders(int wanted, const std::function<bool()>& give_up);

 private:
  OpenSources& sources_for(const Setting& setting);
  OpenSources& with_engines(OpenSources& open);
  std::shared_ptr<engine::Engine> engine_for(const Frame& frame, std::size_t source);

  pipeline::PipelineOptions options_;
  std::span<const pipeline::SourceOptions> sources_;
  std::optional<gpu::Device> device_;
  model::Model detector_;
  std::size_t engine_budget_ = 0;
  Camera camera_;
  std::optional<Setting> loaded_;
  pipeline::Resources resources_;
  // The card's decoders stay open throughout. The CPU's write into a transfer mode's own memory.
  std::unique_ptr<OpenSources> on_card_;
  std::unique_ptr<OpenSources> on_host_;
  DecodePath host_route_;
};

}  // namespace saccade::bench::tune
