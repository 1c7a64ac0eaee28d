#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "bench/ladder/agreement.h"
#include "bench/trial.h"
#include "pipeline/options.h"

// The steps from the usual way of running a detector to the fastest, one change at a time.
namespace saccade::bench {

// In the order of the climb.
enum class Rung { opencv, fused, transfer, lanes, graph, nvdec };

struct Step {
  Rung rung = Rung::opencv;
  std::string key;
  std::string label;
  pipeline::PipelineOptions options;
};

// What is known of a step's detections. With no box to compare, nothing is.
enum class Accord { unchecked, agrees, disagrees };

struct StepResult {
  Step step;
  std::optional<Trial> trial;
  int lanes = 0;
  std::string note;     // Such as why there is no trial.
  bool failed = false;  // A step that this machine cannot take has not failed.
  std::optional<Agreement> agreement;
  Accord accord = Accord::unchecked;

  // The median. It must have a trial.
  double frames_per_second() const;
};

// Every step, with its key, as a change to the user's options, whose batch size must be fixed.
// The steps after the transfer modes keep the user's mode.
std::vector<Step> plan_ladder(const pipeline::PipelineOptions& configured, bool on_gpu);

bool needs_gpu(const Step& step);

// Whether it has our preprocessing and the CPU's decoder.
bool has_our_own_ends(const Step& step);

// These two give null when no step that was measured passes.
const StepResult* fastest(std::span<const StepResult> results,
                          const std::function<bool(const StepResult&)>& passes);
const StepResult* measured(std::span<const StepResult> results, Rung rung);

// Such as "pinned, write-combined".
std::string describe(const gpu::TransferOptions& transfer);

// The one-lane step that will be fastest once lanes overlap its parts, or null when no transfer
// step was measured. Plain pinned memory wins a near tie.
const StepResult* best_transfer(std::span<const StepResult> results);

// Holds each measured step to the first of our own. On a GPU, those with our preprocessing and the
// same decoder must be identical; the others must be close. Returns the reference's key.
std::string check_agreement(std::span<StepResult> results, bool on_gpu, float confidence);

// Whether it was held to the reference, and neither had a box to compare.
bool compared_nothing(const StepResult& result);

}  // namespace saccade::bench
