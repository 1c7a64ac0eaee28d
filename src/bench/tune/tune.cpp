#include "bench/tune/tune.h"

#include <algorithm>
#include <chrono>
#include <limits>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/threads/cores.h"
#include "base/threads/shutdown.h"
#include "bench/source_check.h"
#include "bench/source_error.h"
#include "bench/tune/tune_report.h"
#include "bench/tune/tune_rig.h"
#include "gpu/transfer.h"

namespace saccade::bench::tune {
namespace {

using video::DecoderChoice;

constexpr double longest_sweep_trial = 0.3;
constexpr double lightest_share = 0.25;  // Of a setting's throughput.

// Leaves room for the trials that a search usually makes, and for building their engines.
double trial_seconds_of(const Options& options, bool on_card) {
  if (options.trial_seconds > 0) {
    return options.trial_seconds;
  }
  const double trials = (on_card ? 75 : 30) * (options.latency_ms > 0 ? 2.5 : 1);
  return options.seconds / trials;
}

std::vector<int> plan_lanes(const Abilities& abilities, int current) {
  // A number that `auto` comes to stands for it, or noise would decide between the two.
  std::vector<int> lanes{current == abilities.automatic_lanes ? current : 0};
  for (const int count : abilities.card ? std::vector{1, 2, 3, 4} : std::vector{1, 2, 4, 8, 16}) {
    if (count != abilities.automatic_lanes && (abilities.card || count <= abilities.cores)) {
      lanes.push_back(count);
    }
  }
  return lanes;
}

std::vector<DecodePath> plan_routes(const Abilities& abilities, const DecodePath& current,
                                    const Held& held) {
  if (!abilities.card) {
    return {current};
  }
  const Memory usual = held.transfer ? current.transfer : Memory::pinned;
  const bool on_cpu = current.decoder == DecoderChoice::cpu;
  std::vector<DecodePath> routes;
  // Only boxes cross the bus when the card decodes, so the mode hardly matters.
  if ((abilities.card_decodes || current.decoder == DecoderChoice::gpu) &&
      !(held.decoder && on_cpu)) {
    routes.push_back({on_cpu ? DecoderChoice::automatic : current.decoder, usual});
    if (held.decoder) {
      return routes;
    }
    constexpr int cores_to_spare_some = 6;
    if (current.decoder != DecoderChoice::both && abilities.cores >= cores_to_spare_some) {
      routes.push_back({DecoderChoice::both, usual});
    } else if (current.decoder == DecoderChoice::both) {
      routes.push_back({DecoderChoice::automatic, usual});
    }
  }
  routes.push_back({DecoderChoice::cpu, usual});
  for (const Memory mode : gpu::transfer_modes) {
    if (mode != usual && !held.transfer) {
      routes.push_back({DecoderChoice::cpu, mode});
    }
  }
  return routes;
}

class Tuner {
 public:
  Tuner(const config::Config& config, std::span<const pipeline::SourceOptions> sources,
        const Options& options)
      : options_(options),
        rig_(config, sources),
        on_card_(rig_.device().has_value()),
        trial_seconds_(trial_seconds_of(options, on_card_)),
        current_{config.pipeline.batch,
                 config.pipeline.lanes,
                 {config.pipeline.decoder, config.pipeline.transfer.mode}} {}

  Tuning run(const std::function<void()>& before_trials) {
    const Grid grid = settle_grid();
    log::info("opening the sources, and timing their decoders");
    const Decoding usual = rig_.survey(grid.defaults(), trial_seconds_);

    Tuning tuning{options_, rig_.device(), conditions(usual), rig_.camera(), current_};
    before_trials();
    // The capacity is measured within the budget too.
    tuning.search = search(grid, current_, meter(trial_seconds_, 5 * trial_seconds_));
    if (!tuning.search.pick) {
      throw Error("no setting could run: " + tuning.search.tried.front().problem);
    }
    const Setting pick = tuning.search.pick->setting;
    try {
      if (!shutting_down()) {
        tuning.capacity = measure_capacity(pick, pick.route == grid.defaults().route, usual);
      }
    } catch (const Error& error) {
      tuning.notes.push_back(fmt::format("Cameras were not counted: {}.", error.what()));
    }
    if (options_.exhaustive && !shutting_down()) {
      tuning.sweep = run_sweep(grid, pick);
    }
    if (tuning.capacity && tuning.capacity->decoding.on_card && !shutting_down()) {
      tuning.capacity->driver = ask_driver(most_cameras(tuning));
    }
    add_notes(tuning);
    return tuning;
  }

 private:
  double seconds_left() const {
    return options_.seconds -
           std::chrono::duration<double>(pipeline::Clock::now() - started_at_).count();
  }

  Grid settle_grid() {
    const std::optional<gpu::Device>& device = rig_.device();
    Abilities abilities{on_card_, device && !video::nvdec_problem(*device), available_cores()};
    // Where the card cannot decode, `auto` is the CPU already.
    if (on_card_ && !abilities.card_decodes && current_.route.decoder == DecoderChoice::automatic) {
      current_.route.decoder = DecoderChoice::cpu;
    }
    log::info("building the detector");
    abilities.automatic_lanes = rig_.load(plan_grid(abilities, current_, options_.held).defaults());
    return plan_grid(abilities, current_, options_.held);
  }

  Meter meter(double seconds, double reserved_seconds) {
    const auto left = [this, reserved_seconds] { return seconds_left() - reserved_seconds; };
    const auto logged = [this, seconds](const Setting& setting, double of_interest) {
      try {
        const Reading reading = measure(setting, of_interest, seconds);
        log::info("{}: {}", describe(setting, on_card_), describe(reading));
        return reading;
      } catch (const Error& error) {
        // The card's decoders can fail on a file that is sound.
        const bool on_cpu = !on_card_ || setting.route.decoder == DecoderChoice::cpu;
        if (on_cpu && dynamic_cast<const SourceError*>(&error) != nullptr) {
          throw;
        }
        log::info("{}: skipped: {}", describe(setting, on_card_), error.what());
        throw Error(error.what());
      }
    };
    return {logged, left, shutting_down};
  }

  Reading measure(const Setting& setting, double of_interest, double seconds) {
    const double throughput = rig_.saturated_rate(setting, seconds);
    if (options_.latency_ms <= 0) {
      return {throughput};
    }
    if (throughput < of_interest) {
      return {};
    }
    const double one_camera = rig_.camera().analysed_rate;
    // A trial waits for two results from each lane, however slowly the cameras send frames.
    const double fills_trial = 2 * rig_.load(setting) / seconds;
    const double light =
        one_camera > 0 ? std::min(std::max(one_camera, fills_trial), lightest_share * throughput)
                       : lightest_share * throughput;
    bool offered = false;
    const auto offer = [&](double load) {
      if (std::exchange(offered, true) && shutting_down()) {
        return Reading{};
      }
      const Reading reading = rig_.paced(setting, load, options_.latency_ms, seconds);
      log::debug("offered {:.1f} frames/s: {}", load, describe(reading));
      return reading;
    };
    return highest_load(offer, std::max(light, of_interest), throughput, options_.latency_ms);
  }

  Capacity measure_capacity(const Setting& pick, bool on_usual_route, const Decoding& usual) {
    log::info("counting cameras");
    Capacity capacity{usual};
    if (!on_usual_route && (pick.route.decoder == DecoderChoice::cpu || !usual.on_card)) {
      capacity.decoding = rig_.survey(pick, trial_seconds_);
    }
    if (usual.on_card && !capacity.decoding.on_card) {
      capacity.unpicked = usual;
    }
    capacity.compute_rate = rig_.compute_rate(pick, trial_seconds_);
    capacity.compute_includes_upload = on_card_ && !rig_.has_frames_on_card();
    capacity.bytes_for_sources = rig_.free_bytes(pick, capacity.decoding);
    capacity.keyframes = rig_.survey_keyframes(pick, trial_seconds_);
    capacity.compute_rate = std::max(capacity.compute_rate, automatic_compute_rate(pick));
    return capacity;
  }

  // Where the decoders are the limit, small batches tie with large ones and may be picked, though
  // they carry fewer cameras. 0 when there is nothing to add.
  double automatic_compute_rate(const Setting& pick) try {
    const Setting automatic{.route = pick.route};
    return automatic == pick || shutting_down() ? 0 : rig_.compute_rate(automatic, trial_seconds_);
  } catch (const Error& error) {
    log::info("compute at the automatic sizes: skipped: {}", error.what());
    return 0;
  }

  // No further than it could matter, since no other process can open a card that has none left.
  DecoderCount ask_driver(int cameras) try {
    log::info("asking the driver for {} decoders", cameras);
    const auto deadline =
        pipeline::Clock::now() + std::chrono::duration<double>(options_.seconds / 2);
    return rig_.count_card_decoders(
        cameras, [&] { return shutting_down() || pipeline::Clock::now() > deadline; });
  } catch (const Error& error) {
    log::info("counting decoders: skipped: {}", error.what());
    return {};
  }

  Sweep run_sweep(const Grid& grid, const Setting& pick) {
    log::info("sweeping all {} settings", grid.settings().size());
    const bool shorten = on_card_ && options_.trial_seconds <= 0;
    const double no_deadline = std::numeric_limits<int>::min();
    const double quick = shorten ? std::min(trial_seconds_, longest_sweep_trial) : trial_seconds_;
    return sweep(grid, pick, meter(quick, no_deadline), meter(trial_seconds_, no_deadline));
  }

  Conditions conditions(const Decoding& usual) const {
    Conditions all = machine_conditions(rig_.device());
    all.insert(all.end(), {{"model", rig_.detector().name},
                           {"model_sha256", rig_.detector().sha256},
                           {"open_sources", std::to_string(usual.open_sources)},
                           {"trial_seconds", fmt::format("{:.3g}", trial_seconds_)}});
    return all;
  }

  void add_notes(Tuning& tuning) const {
    if (!on_card_) {
      tuning.notes.emplace_back(
          "Without a GPU only lanes are tuned: batches, NVDEC and transfer modes need one.");
    }
    if (tuning.camera.analysed_rate <= 0) {
      tuning.notes.emplace_back("Cameras were not counted: the sources state no frame rate.");
    }
    if (shutting_down()) {
      tuning.notes.emplace_back("Interrupted: this is the best of what had been measured by then.");
    } else if (tuning.search.cut_short) {
      tuning.notes.emplace_back("Time ran out with settings left to try: raise --seconds.");
    }
  }

  const pipeline::Clock::time_point started_at_ = pipeline::Clock::now();
  Options options_;
  Rig rig_;
  bool on_card_;
  double trial_seconds_;
  Setting current_;
};

}  // namespace

Grid plan_grid(const Abilities& abilities, const Setting& current, const Held& held) {
  // The CPU takes a batch's frames one by one.
  const std::vector<int> batches = abilities.card ? std::vector{0, 1, 4, 16, 32} : std::vector{0};
  return {held.batch ? std::vector{current.batch} : batches,
          held.lanes ? std::vector{current.lanes} : plan_lanes(abilities, current.lanes),
          plan_routes(abilities, current.route, held)};
}

Tuning find_settings(const config::Config& config, std::span<const pipeline::SourceOptions> sources,
                     const Options& options, const std::function<void()>& before_trials) {
  const int configured = config.pipeline.max_open_sources;
  const std::size_t most_open = configured > 0 ? configured : pipeline::max_open_sources_limit;
  check_readable(sources.first(std::min(sources.size(), most_open)));
  // A smaller batch would not hold a frame's tiles.
  Options own = options;
  own.held.batch |=
      std::ranges::any_of(sources, [](const auto& each) { return each.tiles != TileGrid{}; });
  return Tuner(config, sources, own).run(before_trials);
}

}  // namespace saccade::bench::tune
