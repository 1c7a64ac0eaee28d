#include "pipeline/sizing/stage_report.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace saccade::pipeline {
namespace {

std::string table_line(std::string_view stage, std::string_view for_frame,
                       std::string_view for_batch, std::string_view busy, std::string_view bytes) {
  const std::string line =
      fmt::format("{:<12}{:>10}{:>10}{:>6}{:>10}", stage, for_frame, for_batch, busy, bytes);
  return std::string(trim(line));
}

std::string milliseconds_each(double seconds, double count) {
  return count > 0 ? fmt::format("{:.3f}", 1000 * seconds / count) : "";
}

// How many batches a stage's time stands for. 0 for one that does not work in batches.
double batches_in(const RunFacts& facts, Stage stage) {
  const StageTotal& total = total_of(facts.stages, stage);
  const StageTotal& batch = total_of(facts.stages, Stage::batch);
  if (stage == Stage::staging || stage == Stage::upload || stage == Stage::batch) {
    return static_cast<double>(total.spans);
  }
  if (!is_part_of_compute(stage) || batch.frames == 0) {
    return 0;
  }
  return static_cast<double>(total.frames) / static_cast<double>(batch.frames) *
         static_cast<double>(batch.spans);
}

}  // namespace

std::vector<std::string> stage_table(const RunFacts& facts) {
  std::vector<std::string> lines{
      table_line("stage", "ms/frame", "ms/batch", "busy", facts.on_gpu ? "copied" : "")};
  for (std::size_t index = 0; index < stage_count; ++index) {
    const auto stage = static_cast<Stage>(index);
    const StageTotal& total = facts.stages[index];
    if (total.frames == 0 || stage == Stage::compute) {
      continue;
    }
    lines.push_back(table_line(stage == Stage::batch ? "whole batch" : stage_name(stage),
                               milliseconds_each(total.seconds, static_cast<double>(total.frames)),
                               milliseconds_each(total.seconds, batches_in(facts, stage)),
                               fmt::format("{:.0f}%", 100 * busy_share(facts, stage)),
                               total.bytes > 0 ? format_bytes(total.bytes) : ""));
  }
  return lines;
}

std::optional<std::string> describe_sampling(const RunFacts& facts, std::span<const double> costs) {
  const std::int64_t timed = total_of(facts.stages, Stage::network).spans;
  const std::int64_t all = total_of(facts.stages, Stage::compute).spans;
  if (timed >= all || costs.empty()) {
    return std::nullopt;
  }
  return fmt::format(
      "preprocess to download were timed in {} of {} batches, since timing adds up to {:.1f}%",
      timed, all, 100 * *std::max_element(costs.begin(), costs.end()));
}

std::string describe_copies(const RunFacts& facts, std::optional<double> hidden_share) {
  const std::size_t up = total_of(facts.stages, Stage::upload).bytes;
  const std::size_t down = total_of(facts.stages, Stage::fetch).bytes;
  if (up == 0 && down == 0) {
    return "none, since every frame was decoded on the card; `saccade bench pipeline` and "
           "`saccade bench transfer` measure what copies would cost";
  }
  const std::string moved = fmt::format("{} up and {} down, {}", format_bytes(up),
                                        format_bytes(down), gpu::to_string(facts.transfer.mode));
  if (crosses_in_preprocess(facts)) {
    return moved + "; frames go up as they are read, so that time is in preprocess";
  }
  return hidden_share ? fmt::format("{}; {:.0f}% of copy time was hidden behind compute", moved,
                                    100 * *hidden_share)
                      : moved;
}

std::string describe_pool(const gpu::PoolOptions& options, const gpu::PoolUsage& usage) {
  return fmt::format("{}, {} now, {} at peak of {}, {} reused, {} overflowed",
                     gpu::to_string(options.memory), format_bytes(usage.current),
                     format_bytes(usage.peak), format_bytes(options.budget),
                     format_bytes(usage.reused), format_bytes(usage.overflowed));
}

}  // namespace saccade::pipeline
