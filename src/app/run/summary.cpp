#include "app/run/summary.h"

#include <algorithm>
#include <map>

#include "base/log.h"
#include "base/text.h"
#include "pipeline/sizing/stage_report.h"
#include "pipeline/sources/rate_warning.h"

namespace saccade::app {
namespace {

using pipeline::Statistics;

std::size_t sources_ended(const Statistics& statistics) {
  const pipeline::WrittenCounts& counts = statistics.delivered;
  return counts.done + counts.failed + counts.stopped;
}

double frame_rate(const Statistics& statistics) {
  return static_cast<double>(statistics.delivered.frames) / statistics.seconds;
}

std::string source_counts(const Statistics& statistics) {
  const pipeline::WrittenCounts& counts = statistics.delivered;
  std::string text = fmt::format("{} done, {} failed", counts.done, counts.failed);
  if (counts.stopped > 0) {
    text += fmt::format(", {} stopped", counts.stopped);
  }
  if (const std::size_t waiting = statistics.sources - sources_ended(statistics); waiting > 0) {
    text += fmt::format(", {} not started", waiting);
  }
  return text;
}

std::string amounts(const result::RuleCounts& counts) {
  if (counts.is_line) {
    return fmt::format("{} in, {} out", counts.in, counts.out);
  }
  const std::string dwells = counts.dwells > 0 ? fmt::format(", {} dwelt", counts.dwells) : "";
  return fmt::format("{} entered, {} exited{}", counts.in, counts.out, dwells);
}

void log_stages(const Statistics& statistics, const pipeline::Resources& resources) {
  const pipeline::RunFacts facts = pipeline::gather_facts(statistics, resources);
  for (const std::string& line : pipeline::stage_table(facts)) {
    log::info("  {}", line);
  }
  if (const auto sampling =
          pipeline::describe_sampling(facts, resources.engine()->timing_costs())) {
    log::info("sampling: {}", *sampling);
  }
  if (facts.on_gpu) {
    log::info("copies: {}",
              pipeline::describe_copies(facts, resources.recorder->hidden_copy_share()));
  }
  const gpu::BufferPool& pool = *resources.host_pool;
  log::info("host pool: {}", pipeline::describe_pool(pool.options(), pool.usage()));
  const pipeline::Verdict verdict = pipeline::find_bottleneck(facts);
  log::info("bottleneck: {} ({})", to_string(verdict.bottleneck), verdict.evidence);
  if (verdict.bottleneck != pipeline::Bottleneck::none) {
    log::info("to go faster: {}", verdict.advice);
  }
}

void log_cameras(const Statistics& statistics) {
  const result::FrameCounts& frames = statistics.camera_frames;
  log::info("cameras' frames: {} received, {} analysed, {} skipped, {} dropped, {} undecoded",
            frames.received, frames.analysed, frames.skipped, frames.dropped, frames.undecoded);
}

// For a few sources each one's counts, and for more than one the totals by the rule's name.
void log_rules(const Statistics& statistics, const service::Service& service, bool resumed) {
  constexpr std::size_t most_sources = 20;
  if (resumed && !statistics.delivered.rules.empty()) {
    log::info("these counts leave out the sources that earlier runs finished");
  }
  if (statistics.sources <= most_sources) {
    for (const pipeline::SourceStatus& source : service.sources()) {
      for (const result::RuleCounts& counts : source.rules) {
        log::info("{}: {}", source.options.name, describe_counts(counts));
      }
    }
  }
  if (statistics.sources > 1) {
    for (const result::RuleCounts& counts : statistics.delivered.rules) {
      log::info("all sources: {}", describe_counts(counts));
    }
  }
  log_class_totals(statistics.delivered.by_class);
}

// Sources that share a warning share its line, as a folder's files do.
void log_rate_warnings(const service::Service& service) {
  std::map<std::string, std::vector<std::string>> names;
  for (const pipeline::SourceStatus& source : service.sources()) {
    if (const std::optional<std::string> warning = pipeline::rate_warning(source.options)) {
      names[*warning].push_back(source.options.name);
    }
  }
  for (const auto& [warning, sources] : names) {
    constexpr std::size_t most_names = 20;
    const std::span shown = std::span(sources).first(std::min(sources.size(), most_names));
    log::warning("{}{}: these counts may be wrong: {}", join(shown, ", "),
                 shown.size() < sources.size() ? " and others" : "", warning);
  }
}

void log_models(const service::Status& status) {
  if (status.models.size() > 1) {
    std::vector<std::string> names;
    std::ranges::transform(status.models, std::back_inserter(names), &result::ModelInfo::name);
    log::info("models: {}; the figures below are over all of them", join(names, ", "));
  }
}

void log_classifiers(const Statistics& statistics) {
  for (const pipeline::ClassifierStatus& status : statistics.classifiers) {
    log::info("classifier {}: {} crops in {} batches, {} put off by max_crops, {} dropped",
              status.name, status.crops, status.batches, status.capped, status.dropped);
  }
}

void log_sinks(const std::vector<sink::SinkStatus>& sinks) {
  for (const sink::SinkStatus& sink : sinks) {
    if (sink.dropped > 0 || sink.waiting > 0) {
      log::warning("{}: {} delivered, {} still waiting, {} dropped", sink.name, sink.delivered,
                   sink.waiting, sink.dropped);
    }
  }
}

}  // namespace

std::string describe_counts(const result::RuleCounts& counts) {
  return fmt::format("{} {}: {}", counts.is_line ? "line" : "zone", counts.rule, amounts(counts));
}

void log_class_totals(const pipeline::ClassTotals& by_class) {
  for (const auto& [key, counts] : by_class.totals()) {
    log::info("by class: {} {}, {}: {}", key.is_line ? "line" : "zone", key.rule, key.label,
              amounts(counts));
  }
}

std::string progress_line(const Statistics& statistics) {
  if (statistics.cameras > 0) {
    return fmt::format("{} cameras running  {} frames  {:.0f} frames/s  {} dropped",
                       statistics.cameras_running, statistics.delivered.frames,
                       frame_rate(statistics), statistics.camera_frames.dropped);
  }
  return fmt::format("{}  {}/{} sources  {} frames  {:.0f} frames/s",
                     progress_bar(statistics.progress), sources_ended(statistics),
                     statistics.sources, statistics.delivered.frames, frame_rate(statistics));
}

void log_summary(const Statistics& statistics, const service::Service& service, bool resumed) {
  const service::Status status = service.status();
  std::vector<std::string> devices;
  std::ranges::transform(status.devices, std::back_inserter(devices), &service::DeviceStatus::name);
  const pipeline::BatchCounts& batches = statistics.batches;
  log::info("sources: {}", source_counts(statistics));
  log::info("frames: {} in {:.2f} s, {:.1f} frames/s, {} detections", statistics.delivered.frames,
            statistics.seconds, frame_rate(statistics), statistics.delivered.detections);
  if (const pipeline::WrittenCounts& counts = statistics.delivered; counts.still > 0) {
    log::info("still: {} of those frames ({:.0f}%) repeated earlier boxes", counts.still,
              100 * static_cast<double>(counts.still) / static_cast<double>(counts.frames));
  }
  if (statistics.cameras > 0) {
    log_cameras(statistics);
  }
  log_rules(statistics, service, resumed);
  log_rate_warnings(service);
  log_classifiers(statistics);
  log_sinks(status.sinks);
  log_models(status);
  log::info("batches: {}, mean size {:.1f}, {:.0f}% full", batches.batches, batches.mean_size(),
            100 * batches.fill());
  log::info("device: {}; decoded: {}", join(devices, ", "), pipeline::decoders_used(statistics));
  if (statistics.delivered.frames > 0) {
    log_stages(statistics, *service.resources());
  }
}

}  // namespace saccade::app
