#include "bench/trial.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <utility>

#include "base/error.h"
#include "bench/feed.h"
#include "bench/source_error.h"
#include "pipeline/sources/source_list.h"

namespace saccade::bench {
namespace {

using pipeline::Resources;
using pipeline::SourceOptions;
using pipeline::Statistics;
using Seconds = std::chrono::duration<double>;

enum class Phase { warming_up, measuring, done };

StageTotals difference(StageTotals later, const StageTotals& earlier) {
  for (std::size_t stage = 0; stage < stage_count; ++stage) {
    later[stage].spans -= earlier[stage].spans;
    later[stage].frames -= earlier[stage].frames;
    later[stage].bytes -= earlier[stage].bytes;
    later[stage].seconds -= earlier[stage].seconds;
    later[stage].busy_seconds -= earlier[stage].busy_seconds;
  }
  return later;
}

// Cuts the results into periods. They come in bursts, so a period ends only where a burst does:
// otherwise a slow configuration's rate would depend on where in a batch the time ran out.
class Meter final : public sink::Sink {
 public:
  Meter(std::span<const SourceOptions> sources, const Resources& resources,
        const TrialOptions& options, const Feed& feed)
      : sources_(sources),
        recorder_(*resources.recorder),
        options_(options),
        feed_(feed),
        least_bursts_(2 * resources.engine()->lane_count()) {}

  void write(const result::FrameResult& result) override {
    const Frame& frame = result.frame;
    seen_.add(frame);
    if (frame.index < options_.kept_frames) {
      const std::vector<Detection> found(result.objects.begin(), result.objects.end());
      const auto [kept, is_new] =
          trial_.detections.try_emplace({sources_[result.source->id].url, frame.index}, found);
      trial_.changed_frames += is_new || kept->second == found ? 0 : 1;
    }
    if (++in_burst_ == longest_burst) {
      flush();
    }
  }

  void end(const result::SourceEnd& end) override {
    if (end.state == result::SourceState::failed && failure_.empty()) {
      failure_ = fmt::format("{}: {}", end.source->name, end.cause);
    }
  }

  void flush() override {
    if (std::exchange(in_burst_, 0) == 0 || phase_ == Phase::done || ++bursts_ < least_bursts_) {
      return;
    }
    const TimePoint now = pipeline::Clock::now();
    if (phase_ == Phase::warming_up) {
      if (now - feed_.started_at().value_or(now) >= Seconds(options_.warm_up_seconds)) {
        recorder_.reset();
        begin_period(seen_.mark(), {});
        phase_ = Phase::measuring;
      }
    } else if (now - start_.time >= Seconds(options_.seconds)) {
      end_period();
    }
  }

  Phase phase() const { return phase_; }
  bool source_failed() const { return feed_.failure().has_value(); }

  // Once the pipeline has ended.
  Trial take_trial() {
    if (const std::optional<std::string> failure = feed_.failure()) {
      throw SourceError(*failure);
    }
    if (!failure_.empty()) {
      throw Error(failure_);
    }
    if (phase_ != Phase::done) {
      throw Error("the pipeline stopped before it had been measured");
    }
    trial_.sizes = seen_.sizes;
    return std::move(trial_);
  }

 private:
  // For when results come faster than they are taken, and so never pause.
  static constexpr int longest_burst = 4096;

  void begin_period(const Mark& now, const StageTotals& stages) {
    start_ = now;
    stages_at_start_ = stages;
    bursts_ = 0;
  }

  void end_period() {
    const Mark now = seen_.mark();
    const StageTotals stages = recorder_.totals();
    trial_.periods.push_back(seen_.between(start_, now));
    trial_.periods.back().stages = difference(stages, stages_at_start_);
    begin_period(now, stages);
    if (std::ssize(trial_.periods) == options_.repeats) {
      phase_ = Phase::done;
    }
  }

  std::span<const SourceOptions> sources_;
  Recorder& recorder_;
  const TrialOptions& options_;
  const Feed& feed_;
  int least_bursts_;

  std::atomic<Phase> phase_ = Phase::warming_up;
  Mark start_;
  StageTotals stages_at_start_;
  Observations seen_;
  int bursts_ = 0;
  int in_burst_ = 0;
  std::string failure_;
  Trial trial_;
};

// Opening decoders can take as long as the measuring, and would pass for the bottleneck.
pipeline::RunFacts facts_after(const Statistics& warm_up, Statistics whole,
                               const Resources& resources) {
  whole.seconds -= warm_up.seconds;
  whole.cpu_seconds -= warm_up.cpu_seconds;
  pipeline::RunFacts facts = pipeline::gather_facts(whole, resources);
  // No source ends, so each is held back whenever it is not decoding.
  const double open = facts.seconds * static_cast<double>(facts.open_sources);
  facts.held_back = std::max(1 - total_of(facts.stages, Stage::decode).seconds / open, 0.0);
  return facts;
}

// Returns early if anything fails.
Statistics wait_for_phase(pipeline::Pipeline& running, const Meter& meter, Phase phase) {
  while (meter.phase() < phase && !running.wait_for(std::chrono::milliseconds(5)) &&
         running.statistics().delivered.failed == 0 && !meter.source_failed()) {
  }
  return running.statistics();
}

// The feed counts each pass's frames instead.
std::vector<SourceOptions> without_limits(std::span<const SourceOptions> sources) {
  std::vector<SourceOptions> endless(sources.begin(), sources.end());
  for (SourceOptions& source : endless) {
    source.max_frames = 0;
  }
  return endless;
}

}  // namespace

std::vector<SourceOptions> copy_sources(std::span<const SourceOptions> sources, int copies) {
  std::vector<SourceOptions> all;
  for (int copy = 0; copy < copies; ++copy) {
    all.insert(all.end(), sources.begin(), sources.end());
  }
  for (SourceOptions& source : all) {
    source.fps = 0;
    // A file that stands in for a camera is read as fast as any other.
    source.camera = {};
  }
  return pipeline::expand_sources(all);
}

std::vector<pipeline::Demand> demands_of(std::span<const SourceOptions> sources,
                                         const InputFormat& own) {
  pipeline::PictureSizes sizes;
  std::vector<pipeline::Demand> demands = list_demands(sources, own, sizes);
  for (pipeline::Demand& demand : demands) {
    demand.frames = pipeline::plenty_of_frames;
  }
  return demands;
}

Trial run_trial(std::span<const SourceOptions> sources, const Resources& resources,
                const TrialOptions& options) {
  sources = sources.first(std::min<std::size_t>(resources.limits.open_sources, sources.size()));
  Feed feed(resources.open_reader, sources.size());
  const auto open = [&](const video::ReaderOptions& reader) {
    return feed.open(reader,
                     std::ranges::find(sources, reader.name, &SourceOptions::name)->max_frames);
  };
  const auto meter = std::make_shared<Meter>(sources, resources, options, feed);
  sink::Outputs outputs;
  outputs.add(meter);

  const std::vector<SourceOptions> endless = without_limits(sources);
  pipeline::Pipeline running(endless, open, resources.engines, outputs, resources.limits,
                             resources.recorder.get());
  const Statistics warm_up = wait_for_phase(running, *meter, Phase::measuring);
  const Statistics whole = wait_for_phase(running, *meter, Phase::done);
  const pipeline::RunFacts facts = facts_after(warm_up, whole, resources);
  const std::optional<double> hidden = resources.recorder->hidden_copy_share();
  running.stop();
  running.wait();

  Trial trial = meter->take_trial();
  trial.statistics = whole;
  trial.reopened = feed.reopened();
  trial.facts = facts;
  trial.hidden_copy_share = hidden;
  trial.timeline = resources.recorder->timeline();
  return trial;
}

std::vector<double> samples_of(const Trial& trial, double Period::* value) {
  std::vector<double> samples;
  samples.reserve(trial.periods.size());
  for (const Period& period : trial.periods) {
    samples.push_back(period.*value);
  }
  return samples;
}

}  // namespace saccade::bench
