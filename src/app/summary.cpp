#include "app/summary.h"

#include "base/log.h"
#include "base/text.h"
#include "pipeline/stage_report.h"

namespace saccade::app {
namespace {

using pipeline::Statistics;

std::size_t sources_ended(const Statistics& statistics) {
  const pipeline::DeliveryCounts& counts = statistics.delivered;
  return counts.done + counts.failed + counts.stopped;
}

double frame_rate(const Statistics& statistics) {
  return static_cast<double>(statistics.delivered.frames) / statistics.seconds;
}

std::string source_counts(const Statistics& statistics) {
  const pipeline::DeliveryCounts& counts = statistics.delivered;
  std::string text = fmt::format("{} done, {} failed", counts.done, counts.failed);
  if (counts.stopped > 0) {
    text += fmt::format(", {} stopped", counts.stopped);
  }
  if (const std::size_t waiting = statistics.sources - sources_ended(statistics); waiting > 0) {
    text += fmt::format(", {} not started", waiting);
  }
  return text;
}

void log_stages(const Statistics& statistics, const pipeline::Resources& resources) {
  const pipeline::RunFacts facts = pipeline::gather_facts(statistics, resources);
  for (const std::string& line : pipeline::stage_table(facts)) {
    log::info("  {}", line);
  }
  if (const auto sampling = pipeline::describe_sampling(facts, resources.engine->timing_costs())) {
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
  log::info("to go faster: {}", verdict.advice);
}

}  // namespace

std::string progress_line(const Statistics& statistics) {
  return fmt::format("{}  {}/{} sources  {} frames  {:.0f} frames/s",
                     progress_bar(statistics.progress), sources_ended(statistics),
                     statistics.sources, statistics.delivered.frames, frame_rate(statistics));
}

void log_summary(const Statistics& statistics, const pipeline::Resources& resources) {
  const pipeline::BatchCounts& batches = statistics.batches;
  log::info("sources: {}", source_counts(statistics));
  log::info("frames: {} in {:.2f} s, {:.1f} frames/s, {} detections", statistics.delivered.frames,
            statistics.seconds, frame_rate(statistics), statistics.delivered.detections);
  log::info("batches: {}, mean size {:.1f}, {:.0f}% full", batches.batches, batches.mean_size(),
            100 * batches.fill());
  log::info("device: {}; decoded: {}", pipeline::device_name(resources),
            pipeline::decoders_used(statistics));
  if (statistics.delivered.frames > 0) {
    log_stages(statistics, resources);
  }
}

}  // namespace saccade::app
