#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/timing/recorder.h"
#include "gpu/transfer.h"

namespace saccade::pipeline {

struct Resources;
struct Statistics;

// `none` is for cameras that are kept up with.
enum class Bottleneck { decoder, bus, gpu, cpu, sink, none };

// Such as "decoder" or "GPU".
std::string_view to_string(Bottleneck bottleneck);

// What one run measured, and on what.
struct RunFacts {
  double seconds = 0;
  StageTotals stages;
  double held_back = 0;  // These two as in Statistics.
  double after_analysis = 0;
  double cores_used = 0;
  int cores = 1;
  std::size_t open_sources = 1;
  bool on_gpu = false;
  bool mostly_nvdec = false;
  gpu::TransferOptions transfer;
  // For a run of cameras: the shares of their frames that were dropped, or undecoded for lag.
  bool has_cameras = false;
  double dropped = 0;
  double lagged = 0;
  double classifying = 0;  // As in Statistics.
  // These keep a setting that is in use, or that could not help, out of the advice.
  bool may_use_nvdec = false;
  bool files_waited = false;  // For their turn to be opened.
  bool files_were_split = false;
  bool uses_spare_cores = false;
  bool of_pictures = false;
};

struct Verdict {
  Bottleneck bottleneck = Bottleneck::decoder;
  std::string evidence;  // Each is a clause without a full stop.
  std::string advice;
};

// The resources' recorder must hold this run alone.
RunFacts gather_facts(const Statistics& statistics, const Resources& resources);

// The share of the run for which a stage was at work anywhere. One that was timed in some batches
// only is scaled up to them all.
double busy_share(const RunFacts& facts, Stage stage);

// Whether host frames cross the bus as the preprocessing kernel reads them, with no copy before.
bool crosses_in_preprocess(const RunFacts& facts);

Verdict find_bottleneck(const RunFacts& facts);

}  // namespace saccade::pipeline
