#include "bench/ladder/ladder.h"

#include <algorithm>

#include "bench/measurement.h"

namespace saccade::bench {
namespace {

struct Variant {
  const char* key;
  gpu::TransferOptions transfer;
};

constexpr std::array variants{
    Variant{"pinned", {Memory::pinned}},
    Variant{"pinned-combined", {.mode = Memory::pinned, .write_combined = true}},
    Variant{"mapped", {Memory::mapped}},
    Variant{"mapped-combined", {.mode = Memory::mapped, .write_combined = true}},
    Variant{"managed", {Memory::managed}},
    Variant{"managed-faults", {.mode = Memory::managed, .prefetch = false}},
};

bool is_measured(const StepResult& result) {
  return result.trial.has_value();
}

// Seconds for a frame. Mapped memory is quickest with one lane, but its crossing is part of the
// card's work, where no other lane can hide it.
double slowest_part(const StageTotals& stages) {
  return std::max({seconds_per_frame(stages, Stage::staging),
                   seconds_per_frame(stages, Stage::upload),
                   seconds_per_frame(stages, Stage::compute), 1e-9});
}

}  // namespace

double StepResult::frames_per_second() const {
  return percentile(samples_of(trial.value(), &Period::frames_per_second), 0.5);
}

std::vector<Step> plan_ladder(const pipeline::PipelineOptions& configured, bool on_gpu) {
  pipeline::PipelineOptions options = configured;
  options.lanes = 1;
  options.graph = false;
  options.decoder = video::DecoderChoice::cpu;
  options.transfer = {Memory::pageable};
  std::vector<Step> steps{
      {Rung::opencv, "opencv", on_gpu ? "OpenCV, float tensors" : "OpenCV preprocessing", options},
      {Rung::fused, "fused", on_gpu ? "all on the GPU, pageable" : "fused preprocessing", options}};
  for (const Variant& variant : variants) {
    options.transfer = variant.transfer;
    steps.push_back({Rung::transfer, variant.key, describe(variant.transfer), options});
  }
  options.transfer = configured.transfer;
  options.lanes = configured.lanes > 1 ? configured.lanes : 0;
  steps.push_back({Rung::lanes, "lanes", "several lanes", options});
  options.graph = true;
  steps.push_back({Rung::graph, "graph", "CUDA graph", options});
  options.decoder = video::DecoderChoice::automatic;
  steps.push_back({Rung::nvdec, "nvdec", "NVDEC", options});
  return steps;
}

bool needs_gpu(const Step& step) {
  return step.rung == Rung::transfer || step.rung >= Rung::graph;
}

bool has_our_own_ends(const Step& step) {
  return step.rung != Rung::opencv && step.rung != Rung::nvdec;
}

const StepResult* fastest(std::span<const StepResult> results,
                          const std::function<bool(const StepResult&)>& passes) {
  const StepResult* best = nullptr;
  for (const StepResult& result : results) {
    if (result.trial && passes(result) &&
        (best == nullptr || result.frames_per_second() > best->frames_per_second())) {
      best = &result;
    }
  }
  return best;
}

const StepResult* measured(std::span<const StepResult> results, Rung rung) {
  return fastest(results, [&](const StepResult& result) { return result.step.rung == rung; });
}

std::string describe(const gpu::TransferOptions& transfer) {
  const bool by_faults = transfer.mode == Memory::managed && !transfer.prefetch;
  return std::string(gpu::to_string(transfer.mode)) +
         (transfer.write_combined ? ", write-combined" : "") + (by_faults ? ", no prefetch" : "");
}

const StepResult* best_transfer(std::span<const StepResult> results) {
  constexpr double near_tie = 1.05;
  const auto merit = [](const StepResult& result) {
    const Step& step = result.step;
    if (!result.trial || (step.rung != Rung::fused && step.rung != Rung::transfer)) {
      return 0.0;
    }
    return (step.options.transfer == gpu::TransferOptions{} ? near_tie : 1) /
           slowest_part(result.trial->facts.stages);
  };
  const bool any = std::ranges::any_of(results, [](const StepResult& result) {
    return result.trial && result.step.rung == Rung::transfer;
  });
  return any ? &*std::ranges::max_element(results, {}, merit) : nullptr;
}

std::string check_agreement(std::span<StepResult> results, bool on_gpu, float confidence) {
  auto reference = std::ranges::find_if(results, [](const StepResult& result) {
    return result.trial && has_our_own_ends(result.step);
  });
  if (reference == results.end()) {
    reference = std::ranges::find_if(results, is_measured);
  }
  if (reference == results.end()) {
    return "";
  }
  const KeptDetections& expected = reference->trial.value().detections;
  for (StepResult& result : results) {
    if (!result.trial) {
      continue;
    }
    // A frame that came twice within a step must have given the same boxes twice.
    bool differs = result.trial->changed_frames > 0;
    if (&result != &*reference) {
      const Agreement agreement = compare(expected, result.trial->detections, confidence);
      // On the CPU, a lane's number of threads decides the order of its sums.
      const bool exact = on_gpu && has_our_own_ends(result.step);
      differs = differs || !(exact ? agreement.identical() : agreement.close());
      result.agreement = agreement;
    }
    const bool had_boxes = result.agreement && result.agreement->boxes > 0;
    result.accord = differs ? Accord::disagrees : had_boxes ? Accord::agrees : Accord::unchecked;
  }
  return reference->step.key;
}

bool compared_nothing(const StepResult& result) {
  return result.agreement && result.accord == Accord::unchecked;
}

}  // namespace saccade::bench
