#include "bench/ladder/ladder_advice.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace saccade::bench {
namespace {

using pipeline::PipelineOptions;

// Repeats of one step differ by about this much.
constexpr double clearly_faster = 1.03;

// The keys that matter to a step, with the values that these options give them.
std::vector<std::string> settings_of(const PipelineOptions& options, const Step& step,
                                     const Climb& climb) {
  std::vector<std::string> settings;
  if (climb.on_gpu) {
    if (!climb.predecoded) {
      const bool on_cpu = options.decoder == video::DecoderChoice::cpu;
      settings.push_back(fmt::format("decoder: {}", on_cpu ? "cpu" : "auto"));
    }
    // Only boxes cross the bus when the card decodes.
    if (step.rung != Rung::nvdec) {
      settings.push_back(fmt::format("transfer: {}", gpu::to_string(options.transfer.mode)));
      if (step.options.transfer.write_combined || climb.in_use.transfer.write_combined) {
        settings.push_back(fmt::format("write_combined: {}", options.transfer.write_combined));
      }
      if (!step.options.transfer.prefetch || !climb.in_use.transfer.prefetch) {
        settings.push_back(fmt::format("prefetch: {}", options.transfer.prefetch));
      }
    }
    settings.push_back(fmt::format("graph: {}", options.graph));
  }
  settings.push_back(fmt::format("lanes: {}", options.lanes));
  return settings;
}

std::vector<std::string> settings_of(const StepResult& result, const Climb& climb) {
  PipelineOptions options = result.step.options;
  options.lanes = result.lanes;
  return settings_of(options, result.step, climb);
}

// Those of a step's settings that are not in use.
std::vector<std::string> changes_for(const StepResult& result, const Climb& climb) {
  PipelineOptions in_use = climb.in_use;
  // Without `configured`, a step that left its lanes to `auto` shows what that comes to.
  for (const StepResult& other : climb.steps) {
    if (in_use.lanes == 0 && other.trial && other.step.options.lanes == 0) {
      in_use.lanes = other.lanes;
    }
  }
  const std::vector<std::string> present = settings_of(in_use, result.step, climb);
  std::vector<std::string> changes = settings_of(result, climb);
  std::erase_if(changes, [&](const auto& one) { return std::ranges::count(present, one) > 0; });
  return changes;
}

// Frames that nobody decodes cannot be weighed against NVDEC's.
bool can_be_set(const StepResult& result, const Climb& climb) {
  return result.step.rung != Rung::opencv && !(climb.predecoded && result.step.rung == Rung::nvdec);
}

// The best that the settings in use reached, as a step or as configured. 0 when they did not run.
double rate_in_use(const Climb& climb) {
  const StepResult* own = fastest(climb.steps, [&](const StepResult& result) {
    return can_be_set(result, climb) && changes_for(result, climb).empty();
  });
  const double as_step = own != nullptr ? own->frames_per_second() : 0;
  if (!climb.configured || (climb.predecoded && own == nullptr)) {
    return as_step;
  }
  return std::max(as_step,
                  percentile(settled_samples(*climb.configured, "frames_per_second"), 0.5));
}

std::string as_yaml(const std::vector<std::string>& settings) {
  return "`pipeline: {" + join(settings, ", ") + "}`";
}

}  // namespace

std::string what_to_set(const Climb& climb) {
  const StepResult* best = fastest(climb.steps, [&](const StepResult& result) {
    return can_be_set(result, climb) && result.accord != Accord::disagrees;
  });
  if (best == nullptr) {
    return "";
  }
  const double rate = best->frames_per_second();
  std::string speed =
      fmt::format("{:.1f} {}frames/s", rate, climb.predecoded ? "pre-decoded " : "");
  if (const StepResult* usual = measured(climb.steps, Rung::opencv)) {
    speed += fmt::format(", {:.1f} times the OpenCV loop", rate / usual->frames_per_second());
  }
  const double to_beat = rate_in_use(climb);
  if (to_beat <= 0) {
    return fmt::format("{} gives {}. ", as_yaml(settings_of(*best, climb)), speed);
  }
  if (rate < clearly_faster * to_beat) {
    return fmt::format("No step is clearly faster than your settings. The fastest gives {}. ",
                       speed);
  }
  return fmt::format("Set {} for {}. ", as_yaml(changes_for(*best, climb)), speed);
}

}  // namespace saccade::bench
