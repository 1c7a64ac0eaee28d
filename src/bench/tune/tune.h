#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "bench/measurement.h"
#include "bench/tune/tune_decoders.h"
#include "bench/tune/tune_search.h"
#include "bench/tune/tune_sleep.h"
#include "config/config.h"

// Finds the batch, lanes, decoder and transfer mode that suit this machine, model and video.
namespace saccade::bench::tune {

// The keys that keep the config's value.
struct Held {
  bool batch = false;
  bool lanes = false;
  bool decoder = false;
  bool transfer = false;
};

struct Options {
  double seconds = 60;       // For all but the sweep and counting decoders.
  double trial_seconds = 0;  // 0 fits the trials to `seconds`.
  double latency_ms = 0;     // 0 tunes for throughput.
  bool exhaustive = false;
  Held held;
};

// What the machine can do with one route's sources, whatever the model.
struct Decoding {
  bool on_card = false;
  std::size_t open_sources = 0;
  double rate = 0;  // Frames a second that are left after the sources' `fps` limits.
  // In the card's memory when it decodes, and otherwise in the host's.
  double bytes_per_source = 0;
};

struct Capacity {
  Decoding decoding;                 // By the pick's route.
  std::optional<Decoding> unpicked;  // By the card, when the pick leaves its decoders idle.
  double compute_rate = 0;
  bool compute_includes_upload = false;
  double bytes_for_sources = 0;        // Free with the engine loaded and no source open.
  DecoderCount driver;                 // Nothing is opened unless the card decodes.
  std::optional<Keyframes> keyframes;  // For sources with `sleep`.
};

struct Camera {
  std::string size;       // Such as "1920x1080".
  double frame_rate = 0;  // 0 when the sources state none.
  double analysed_rate = 0;
};

struct Tuning {
  Options options;
  std::optional<gpu::Device> device;
  Conditions conditions;
  Camera camera;
  Setting current;
  Search search;  // Has a pick.
  std::optional<Capacity> capacity;
  std::optional<Sweep> sweep;
  std::vector<std::string> notes;
};

struct Abilities {
  bool card = false;
  bool card_decodes = false;
  int cores = 1;
  int automatic_lanes = 0;  // What `auto` comes to, once that is known.
};

// The settings worth trying. `current` supplies the keys that are held.
Grid plan_grid(const Abilities& abilities, const Setting& current, const Held& held);

// Logs its progress. Throws Error when a source cannot be read or no setting can run.
// Calls `before_trials` once there is about to be something to lose. When the process is shutting
// down, it ends after the trial in progress.
Tuning find_settings(const config::Config& config, std::span<const pipeline::SourceOptions> sources,
                     const Options& options, const std::function<void()>& before_trials);

}  // namespace saccade::bench::tune
