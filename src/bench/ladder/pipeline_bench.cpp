#include "bench/ladder/pipeline_bench.h"

#include <algorithm>
#include <exception>
#include <list>
#include <map>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "base/threads/cores.h"
#include "base/threads/shutdown.h"
#include "bench/clips.h"
#include "bench/ladder/ladder_report.h"
#include "bench/ladder/predecoded.h"
#include "bench/model/model_bench.h"
#include "bench/source_check.h"
#include "bench/source_error.h"
#include "bench/transfer/host_ends.h"
#include "model/input_shapes.h"
#include "pipeline/inference/framing.h"

namespace saccade::bench {
namespace {

using pipeline::Resources;
using pipeline::SourceOptions;

constexpr std::int64_t compared_frames = 32;
constexpr std::size_t timeline_spans = 20'000;

// Another name for the step `fused`. The report has the one that was asked for.
constexpr const char* pageable_key = "pageable";

constexpr const char* terms =
    "All times are in milliseconds (ms). Frames run in batches, and a lane works on one batch at a "
    "time. p50 and p99 are the latencies, from decoding to the result, that 50% and 99% of frames "
    "stay under. `% of network` is a step's speed against that of the network alone, and `cores` "
    "the CPU cores in use.";
constexpr const char* transfer_terms =
    "The bus is the PCIe link: up is to the GPU, and down is from it. Pageable memory is ordinary "
    "memory, which the driver copies again before it crosses. Pinned memory is locked in place, so "
    "the GPU fetches it directly. Managed (unified) memory is moved by the driver: ahead of use "
    "with prefetch, and otherwise page by page. Mapped memory is pinned memory that the GPU reads "
    "where it lies. Write-combined memory bypasses the CPU's cache, and staging is the copy into "
    "it. `% hidden` is the share of copying during which the GPU was also computing. A CUDA graph "
    "launches a batch's work in one call, and NVDEC is the GPU's video decoder.";

// Four for each of the largest cards' seven decoders.
constexpr int streams_that_fill_a_card = 28;

int fixed_batch(int configured, const std::optional<gpu::Device>& device) {
  constexpr std::size_t roomy_card = std::size_t{10} << 30;
  if (configured > 0 || !device) {
    return std::max(configured, 1);
  }
  return device->total_memory >= roomy_card ? 32 : 8;
}

// No step opens more than these. Its budget decides how many of them it does.
std::vector<SourceOptions> ladder_sources(std::span<const SourceOptions> given,
                                          const PipelineBenchOptions& options) {
  const int filling =
      std::max({streams_that_fill_a_card, available_cores(), options.configured.max_open_sources});
  if (options.copies > 0) {
    return copy_sources(given, options.copies);
  }
  given = given.first(std::min<std::size_t>(given.size(), filling));
  const int count = static_cast<int>(given.size());
  return copy_sources(given, (filling + count - 1) / count);
}

// NVDEC takes as long to reopen a short file as to decode it, so it reads longer copies instead.
void lengthen_sources(std::span<const SourceOptions> sources, const TrialOptions& trial,
                      Resources& resources, std::list<ScratchFile>& files) {
  constexpr double fastest_card = 20'000;  // Frames a second.
  constexpr std::size_t scratch_bytes = std::size_t{512} << 20;
  std::map<std::string, std::string> paths;
  for (const SourceOptions& source : sources.first(resources.limits.open_sources)) {
    paths.emplace(source.url, source.url);
  }
  const double seconds = 2 * trial.warm_up_seconds + trial.seconds * trial.repeats;
  const auto frames =
      static_cast<std::int64_t>(seconds * fastest_card / resources.limits.open_sources);
  for (auto& [url, path] : paths) {
    const std::string longer = files.emplace_back().path();
    if (lengthen(url, longer, frames, scratch_bytes / paths.size())) {
      path = longer;
    }
  }
  resources.open_reader = [open = resources.open_reader, paths](video::ReaderOptions reader) {
    reader.url = paths.at(reader.url);
    return open(reader);
  };
}

void predecode_sources(std::vector<SourceOptions>& sources, Resources& resources) {
  const std::size_t open = resources.limits.open_sources;
  const RingSize size{open, pipeline::frames_in_flight(*resources.engine(), open) * 3 / 2};
  resources.open_reader = predecode(resources.open_reader, resources.host_pool, size);
  for (SourceOptions& source : sources) {
    source.max_frames = 0;
  }
}

class Climber {
 public:
  Climber(std::span<const SourceOptions> sources, const model::Model& detector,
          const std::optional<gpu::Device>& device, const PipelineBenchOptions& options)
      : given_(sources),
        detector_(detector),
        device_(device),
        options_(options),
        batch_(fixed_batch(options.configured.batch, device)),
        seconds_(options.seconds.value_or(1)),
        climb_{.on_gpu = device.has_value(),
               .predecoded = options.predecoded,
               .in_use = options.configured} {}

  PipelineOutcome climb() {
    pipeline::PipelineOptions fixed = options_.configured;
    fixed.batch = batch_;
    for (Step& step : plan_ladder(fixed, device_.has_value())) {
      if (step.rung == Rung::fused && std::ranges::count(options_.steps, pageable_key) > 0) {
        step.key = pageable_key;
      }
      if (wants(step.key) && (device_ || !needs_gpu(step) || !options_.steps.empty())) {
        climb_.steps.push_back(take(step));
      }
    }
    climb_.reference =
        check_agreement(climb_.steps, climb_.on_gpu, detector_.boxes().format.confidence);
    attempt("network", [this] { measure_network(); });
    attempt("configured", [this] { measure_configured(); });
    if (climb_.reference.empty() && climb_.network_rate.empty() && !climb_.configured) {
      if (shutting_down() && !source_failed_) {
        throw Error("interrupted before anything was measured");
      }
      std::rethrow_exception(last_failure_);
    }
    const bool sound = std::ranges::all_of(climb_.steps, [](const StepResult& result) {
      return !result.failed && result.accord != Accord::disagrees;
    });
    return {report(), sound && failures_.empty()};
  }

 private:
  bool wants(const std::string& key) const {
    return !source_failed_ && !shutting_down() &&
           (options_.steps.empty() || std::ranges::count(options_.steps, key) > 0);
  }

  bool has_a_trial() const {
    return std::ranges::any_of(climb_.steps,
                               [](const StepResult& result) { return result.trial.has_value(); });
  }

  StepResult take(Step step) {
    if (const StepResult* best = best_transfer(climb_.steps);
        best != nullptr && step.rung >= Rung::lanes) {
      step.options.transfer = best->step.options.transfer;
    }
    StepResult result{std::move(step)};
    try {
      if (const std::optional<std::string> cause = refusal(result.step)) {
        result.note = *cause;
      } else {
        measure(result);
      }
      log::info("{}: {}", result.step.key,
                result.trial ? fmt::format("{:.1f} frames/s", result.frames_per_second())
                             : "not measured: " + result.note);
    } catch (const std::exception& error) {
      last_failure_ = std::current_exception();
      result.failed = true;
      result.note = fmt::format("failed: {}", error.what());
      // The card's decoders can fail on a file that is sound.
      source_failed_ =
          dynamic_cast<const SourceError*>(&error) != nullptr && result.step.rung != Rung::nvdec;
      // With nothing to report, the caller prints the failure.
      if (!source_failed_ || has_a_trial()) {
        log::error("{}: {}", result.step.key, result.note);
      }
    }
    log::set_status_line("");
    return result;
  }

  std::optional<std::string> refusal(const Step& step) const try {
    if (!device_) {
      return needs_gpu(step) ? std::optional<std::string>("it needs a GPU") : std::nullopt;
    }
    gpu::check_transfer(step.options.transfer, *device_);
    return step.rung == Rung::nvdec ? video::nvdec_problem(*device_) : std::nullopt;
  } catch (const UsageError& error) {
    return error.what();
  }

  Resources make_resources(const Step& step, std::span<const SourceOptions> sources) const {
    pipeline::ResourceOptions options{step.options, sources.size(),
                                      std::make_shared<Recorder>(timeline_spans),
                                      options_.fetch_frames};
    options.demands = demands_of(sources, detector_.input);
    if (step.rung == Rung::opencv) {
      options.make_engine = [device = device_](const model::Model& shaped,
                                               const engine::EngineOptions& for_engine) {
        return make_host_ends_engine(shaped, device, for_engine);
      };
    }
    return pipeline::make_resources(detector_, device_, options);
  }

  void measure(StepResult& result) const {
    Step& step = result.step;
    log::info("measuring {}", step.key);
    std::vector<SourceOptions> sources = ladder_sources(given_, options_);
    // The steps are compared with an OpenCV loop, which has neither.
    for (SourceOptions& source : sources) {
      source.region.reset();
      source.tiles = {};
    }
    std::list<ScratchFile> files;
    Resources resources = make_resources(step, sources);
    result.lanes = resources.engine()->lane_count();
    if (step.rung == Rung::lanes) {
      step.label = fmt::format("{} lane{}", result.lanes, result.lanes == 1 ? "" : "s");
    }
    const TrialOptions trial{.warm_up_seconds = std::min(seconds_, TrialOptions().warm_up_seconds),
                             .seconds = seconds_,
                             .repeats = options_.repeats,
                             .kept_frames = compared_frames};
    if (step.rung == Rung::nvdec) {
      lengthen_sources(sources, trial, resources, files);
    } else if (options_.predecoded) {
      predecode_sources(sources, resources);
    }
    result.trial = run_trial(sources, resources, trial);
    result.note = remarks_on(step, *result.trial, resources);
    if (step.rung == Rung::nvdec && result.trial->statistics.decoded_on_gpu == 0) {
      result.trial.reset();
      result.note = "the card's decoders do not take these sources";
    }
  }

  std::string remarks_on(const Step& step, const Trial& trial, const Resources& resources) const {
    std::vector<std::string> remarks;
    if (device_ && (step.rung == Rung::lanes || step.rung == Rung::graph)) {
      remarks.push_back(describe(step.options.transfer));
    }
    if (step.rung == Rung::nvdec && options_.predecoded) {
      remarks.emplace_back("it really decodes");
    }
    if (step.rung == Rung::nvdec && trial.statistics.decoded_on_cpu > 0) {
      remarks.push_back(pipeline::decoders_used(trial.statistics));
    }
    if (step.rung == Rung::nvdec && trial.reopened > 0) {
      remarks.push_back(fmt::format("slowed by reopening short sources {} times", trial.reopened));
    }
    if (const std::size_t overflowed = resources.host_pool->usage().overflowed; overflowed > 0) {
      remarks.push_back(format_bytes(overflowed) + " did not fit the host pool");
    }
    if (trial.changed_frames > 0) {
      remarks.push_back(
          fmt::format("{} frames gave other boxes when they came again", trial.changed_frames));
    }
    return join(remarks, "; ");
  }

  void attempt(const std::string& key, const std::function<void()>& measure) {
    try {
      if (wants(key)) {
        measure();
      }
    } catch (const std::exception& error) {
      last_failure_ = std::current_exception();
      log::error("{}: failed: {}", key, error.what());
      failures_.push_back(fmt::format("The step {} failed: {}.", key, error.what()));
    }
  }

  // At the input that the ladder's first source gets.
  model::Model first_network() const {
    std::optional<model::InputSize> seen;
    if (!given_.empty()) {
      const SourceOptions whole{.url = given_.front().url};
      seen = demands_of({&whole, 1}, detector_.input).front().seen;
    }
    return model::fitted_to(detector_, seen);
  }

  void measure_network() {
    log::info("measuring network");
    const Report alone = measure_model(first_network(), device_, {batch_}, seconds_);
    const std::string key = fmt::format("batch_{}_frames_per_second", batch_);
    climb_.network_rate = std::ranges::find(alone.figures, key, &Figure::key)->samples;
    log::info("network: {:.1f} frames/s", percentile(climb_.network_rate, 0.5));
  }

  void measure_configured() {
    log::info("measuring the pipeline as it is configured");
    const std::vector<SourceOptions> sources = copy_sources(given_, std::max(options_.copies, 1));
    const Resources resources =
        pipeline::make_resources(detector_, device_,
                                 {.pipeline = options_.configured,
                                  .source_count = sources.size(),
                                  .tracker = options_.tracker,
                                  .tiles = tiles_of(sources),
                                  .demands = demands_of(sources, detector_.input)});
    for (const SourceOptions& source : sources) {
      if (source.tiles != TileGrid()) {
        check_tiles(source, *resources.engines->wait_for(std::nullopt));
      }
    }
    climb_.in_use = resources.options;
    climb_.in_use.lanes = resources.engine()->lane_count();
    const bool alone = options_.steps.size() == 1;
    climb_.configured = measure_whole_runs(sources, resources, options_.repeats,
                                           alone ? options_.seconds : seconds_);
  }

  Conditions ladder_conditions() const {
    const auto first = std::ranges::find(climb_.steps, climb_.reference,
                                         [](const StepResult& result) { return result.step.key; });
    if (first == climb_.steps.end()) {
      return {};
    }
    const Trial& trial = first->trial.value();
    const auto [width, height] = *trial.sizes.begin();
    const std::string size = trial.sizes.size() == 1 ? fmt::format("{}x{}", width, height)
                                                     : fmt::format("{} sizes", trial.sizes.size());
    return {{"ladder_batch", std::to_string(batch_)},
            {"ladder_input", fmt::format("{} streams of {}, the first from {}",
                                         trial.facts.open_sources, size, given_.front().name)},
            {"predecoded", fmt::format("{}", options_.predecoded)},
            {"fetch", fmt::format("{}", options_.fetch_frames && device_)},
            {"seconds", fmt::format("{}", seconds_)}};
  }

  std::vector<std::string> notes() const {
    std::vector<std::string> notes = failures_;
    if (source_failed_) {
      notes.emplace_back("A source failed, so the later steps were not measured.");
    }
    if (shutting_down()) {
      notes.emplace_back("Interrupted: steps and repeats that had not begun were not measured.");
    }
    if (!device_) {
      notes.emplace_back(
          "Transfer modes, the bus, the CUDA graph and NVDEC need a GPU, and were not measured.");
    }
    if (std::ranges::any_of(climb_.steps, compared_nothing)) {
      notes.emplace_back(
          "The first frames hold no confident box. To check the steps' detections, name a video "
          "that starts with objects in view.");
    }
    if (std::ranges::any_of(given_, [](const SourceOptions& source) {
          return source.region || source.tiles != TileGrid();
        })) {
      notes.emplace_back("Only the step `configured` has the sources' regions and tiles.");
    }
    notes.emplace_back(terms);
    if (device_) {
      notes.emplace_back(transfer_terms);
    }
    return notes;
  }

  Report report() const {
    Report report{.benchmark = "pipeline",
                  .conditions = machine_conditions(device_),
                  .answer = answer_of(climb_),
                  .tables = tables_of(climb_),
                  .notes = notes(),
                  .timeline = timeline_of(climb_)};
    const auto add = [&](const Conditions& more) {
      report.conditions.insert(report.conditions.end(), more.begin(), more.end());
    };
    add({{"model", detector_.name},
         {"model_sha256", detector_.sha256},
         {"repeats", std::to_string(options_.repeats)}});
    add(ladder_conditions());
    if (climb_.configured) {
      report.figures = climb_.configured->figures;
      add(climb_.configured->conditions);
    }
    if (climb_.configured && device_) {
      add({{"transfer", describe(options_.configured.transfer)},
           {"graph", fmt::format("{}", options_.configured.graph)}});
    }
    return report;
  }

  std::span<const SourceOptions> given_;
  const model::Model& detector_;
  const std::optional<gpu::Device>& device_;
  const PipelineBenchOptions& options_;
  int batch_;
  double seconds_;
  Climb climb_;
  std::vector<std::string> failures_;
  bool source_failed_ = false;
  std::exception_ptr last_failure_ =
      std::make_exception_ptr(UsageError("none of those steps can be measured on this device"));
};

}  // namespace

std::vector<std::string> step_keys() {
  std::vector<std::string> keys;
  for (const Step& step : plan_ladder({}, true)) {
    keys.push_back(step.key);
    if (step.rung == Rung::fused) {
      keys.emplace_back(pageable_key);
    }
  }
  keys.insert(keys.end(), {"network", "configured"});
  return keys;
}

PipelineOutcome measure_pipeline(std::span<const SourceOptions> sources,
                                 const model::Model& detector,
                                 const std::optional<gpu::Device>& device,
                                 const PipelineBenchOptions& options) {
  if (!sources.empty()) {
    check_readable(sources);
    return Climber(sources, detector, device, options).climb();
  }
  log::info("there is no source, so a 1080p clip is being generated");
  const ScratchFile clip;
  const std::string codec = generate_clip(clip.path());
  const SourceOptions generated{"a generated clip", clip.path()};
  PipelineOutcome outcome = Climber({&generated, 1}, detector, device, options).climb();
  outcome.report.notes.push_back(fmt::format(
      "No source was given, so this is a generated {} clip. Name a video to measure your own.",
      codec));
  return outcome;
}

}  // namespace saccade::bench
