#include "bench/ladder/ladder_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "base/text.h"
#include "bench/ladder/ladder_advice.h"

namespace saccade::bench {
namespace {

// What a lane does for a batch, one after another. Fetching runs beside them.
constexpr std::array serial_stages{Stage::staging, Stage::upload,      Stage::preprocess,
                                   Stage::network, Stage::postprocess, Stage::download};

double ms_per_frame(const StageTotals& stages, Stage stage) {
  return 1e3 * seconds_per_frame(stages, stage);
}

double bytes_per_frame(const StageTotals& stages, Stage stage) {
  const StageTotal& total = total_of(stages, stage);
  return static_cast<double>(total.bytes) /
         static_cast<double>(std::max<std::int64_t>(total.frames, 1));
}

double serial_ms_per_frame(const StageTotals& stages) {
  double sum = 0;
  for (const Stage stage : serial_stages) {
    sum += ms_per_frame(stages, stage);
  }
  return sum;
}

double copy_ms_per_frame(const StageTotals& stages) {
  return ms_per_frame(stages, Stage::staging) + ms_per_frame(stages, Stage::upload) +
         ms_per_frame(stages, Stage::download) + ms_per_frame(stages, Stage::fetch);
}

double frames_per_batch(const StageTotals& stages) {
  const StageTotal& batches = total_of(stages, Stage::batch);
  return static_cast<double>(batches.frames) /
         static_cast<double>(std::max<std::int64_t>(batches.spans, 1));
}

double bytes_up(const Period& period) {
  return bytes_per_frame(period.stages, Stage::upload);
}

double bytes_down(const Period& period) {
  return bytes_per_frame(period.stages, Stage::download) +
         bytes_per_frame(period.stages, Stage::fetch);
}

std::vector<double> for_each_repeat(const Trial& trial,
                                    const std::function<double(const Period&)>& value) {
  std::vector<double> samples(trial.periods.size());
  std::ranges::transform(trial.periods, samples.begin(), value);
  return samples;
}

std::optional<double> hidden_percent(const Trial& trial) {
  if (!trial.hidden_copy_share || pipeline::crosses_in_preprocess(trial.facts)) {
    return std::nullopt;
  }
  return 100 * *trial.hidden_copy_share;
}

std::string name_bottleneck(const pipeline::RunFacts& facts) {
  return fmt::format("bottleneck: {}", to_string(pipeline::find_bottleneck(facts).bottleneck));
}

struct Speeds {
  std::vector<double> rate;
  std::vector<double> latency_p50;
  std::vector<double> latency_p99;
  std::vector<double> cores;
  std::vector<double> decode;
};

std::vector<Figure> speed_figures(const Speeds& speeds, const Climb& climb) {
  std::vector<double> of_network;
  if (!climb.network_rate.empty()) {
    for (const double rate : speeds.rate) {
      of_network.push_back(100 * rate / percentile(climb.network_rate, 0.5));
    }
  }
  return {{"frames_per_second", "frames/s", speeds.rate},
          {"percent_of_network", "% of network", of_network},
          {"latency_p50_ms", "p50 ms", speeds.latency_p50},
          {"latency_p99_ms", "p99 ms", speeds.latency_p99},
          {"cpu_cores", "cores", speeds.cores},
          {"decode_ms", "decode ms", speeds.decode}};
}

Table::Line ladder_line(const StepResult& result, const Climb& climb) {
  if (!result.trial) {
    return {result.step.key, result.step.label, speed_figures({}, climb), result.note};
  }
  const Trial& trial = *result.trial;
  const auto decode = [](const Period& each) { return ms_per_frame(each.stages, Stage::decode); };
  const Speeds speeds{samples_of(trial, &Period::frames_per_second),
                      samples_of(trial, &Period::latency_p50_ms),
                      samples_of(trial, &Period::latency_p99_ms),
                      samples_of(trial, &Period::cpu_cores), for_each_repeat(trial, decode)};
  return {result.step.key, result.step.label, speed_figures(speeds, climb),
          name_bottleneck(trial.facts) + (result.note.empty() ? "" : "; " + result.note)};
}

Table::Line configured_line(const WholeRuns& runs, const Climb& climb) {
  const Speeds speeds{settled_samples(runs, "frames_per_second"),
                      samples_named(runs, "latency_p50_ms"),
                      samples_named(runs, "latency_p99_ms"),
                      settled_samples(runs, "cpu_cores"),
                      {ms_per_frame(runs.facts.stages, Stage::decode)}};
  return {
      "configured", "as configured", speed_figures(speeds, climb),
      fmt::format("{}; {} source(s) open", name_bottleneck(runs.facts), runs.facts.open_sources)};
}

std::vector<Figure> bus_figures(const Trial& trial) {
  const auto rate = [](const Period& each) {
    return (bytes_up(each) + bytes_down(each)) * each.frames_per_second / 1e9;
  };
  const std::optional<double> hidden = hidden_percent(trial);
  return {{"bytes_up", "bytes up", for_each_repeat(trial, bytes_up)},
          {"bytes_down", "bytes down", for_each_repeat(trial, bytes_down)},
          {"gb_per_second", "GB/s", for_each_repeat(trial, rate)},
          {"hidden_percent", "% hidden", hidden ? std::vector{*hidden} : std::vector<double>{}}};
}

std::vector<Figure> stage_figures(const Trial& trial, std::span<const Stage> stages) {
  std::vector<Figure> figures;
  for (const Stage stage : stages) {
    const std::string name(stage_name(stage));
    const auto time = [&](const Period& each) { return 1e3 * ms_per_frame(each.stages, stage); };
    figures.push_back({name, name, for_each_repeat(trial, time)});
  }
  return figures;
}

// Those that took time in any step.
std::vector<Stage> stages_used(const Climb& climb) {
  std::vector<Stage> stages(serial_stages.begin(), serial_stages.end());
  stages.push_back(Stage::fetch);
  std::erase_if(stages, [&](Stage stage) {
    return std::ranges::none_of(climb.steps, [&](const StepResult& result) {
      return result.trial && total_of(result.trial->facts.stages, stage).spans > 0;
    });
  });
  return stages;
}

std::vector<Figure> lane_time_figures(const Trial& trial) {
  const auto stages = [](const Period& each) {
    return serial_ms_per_frame(each.stages) * frames_per_batch(each.stages);
  };
  const auto batch = [](const Period& each) {
    return ms_per_frame(each.stages, Stage::batch) * frames_per_batch(each.stages);
  };
  const auto share = [&](const Period& each) {
    return batch(each) > 0 ? 100 * stages(each) / batch(each) : 0;
  };
  const auto frames = [](const Period& each) { return frames_per_batch(each.stages); };
  return {{"stages_ms", "stages ms", for_each_repeat(trial, stages)},
          {"batch_ms", "batch ms", for_each_repeat(trial, batch)},
          {"percent", "% of batch", for_each_repeat(trial, share)},
          {"frames", "frames", for_each_repeat(trial, frames)}};
}

std::vector<double> percent_of(std::int64_t part, std::int64_t whole) {
  if (whole == 0) {
    return {};
  }
  return {100 * static_cast<double>(part) / static_cast<double>(whole)};
}

Table::Line agreement_line(const StepResult& result, const Agreement& found) {
  const bool is_blank = compared_nothing(result);
  const char* verdict = is_blank ? "no boxes compared" : found.identical() ? "identical" : "close";
  return {result.step.key,
          result.step.label,
          {{"frames", "frames", {static_cast<double>(found.frames)}},
           {"identical_percent", "% identical",
            percent_of(found.identical_frames, is_blank ? 0 : found.frames)},
           {"boxes", "boxes", {static_cast<double>(found.boxes)}},
           {"matched_percent", "% matched", percent_of(found.matched_boxes, found.boxes)}},
          result.accord == Accord::disagrees ? "disagrees" : verdict};
}

const StepResult* fastest_copying(const Climb& climb) {
  return fastest(climb.steps,
                 [](const StepResult& result) { return has_our_own_ends(result.step); });
}

std::string copy_cost(const StepResult& result) {
  const Trial& trial = result.trial.value();
  const std::string mode = describe(result.step.options.transfer);
  if (pipeline::crosses_in_preprocess(trial.facts)) {
    return fmt::format(
        "{:.3f} ms {} (with the preprocessing that reads it)",
        copy_ms_per_frame(trial.facts.stages) + ms_per_frame(trial.facts.stages, Stage::preprocess),
        mode);
  }
  return fmt::format("{:.3f} ms {}", copy_ms_per_frame(trial.facts.stages), mode);
}

bool is_managed_step(const StepResult& result) {
  return result.step.rung == Rung::transfer && result.step.options.transfer.mode == Memory::managed;
}

std::string what_copies_cost(const Climb& climb) {
  const StepResult* best = fastest_copying(climb);
  if (!climb.on_gpu || best == nullptr) {
    return climb.on_gpu ? "" : "Nothing is copied, because the model runs on the CPU. ";
  }
  // With several lanes, a stage's time includes waiting for the other lanes.
  const StepResult* pageable = measured(climb.steps, Rung::fused);
  const StepResult* quickest = best_transfer(climb.steps);
  std::vector<std::string> costs;
  if (pageable != nullptr && pageable != quickest) {
    costs.push_back(copy_cost(*pageable));
  }
  if (quickest != nullptr || pageable == nullptr) {
    costs.push_back(copy_cost(quickest != nullptr ? *quickest : *best));
  }
  if (const StepResult* managed = fastest(climb.steps, is_managed_step);
      managed != nullptr && !is_managed_step(*quickest)) {
    costs.push_back(copy_cost(*managed));
  }
  std::string text =
      "Copying a frame takes " + join(std::span(costs).first(costs.size() - 1), ", ");
  text += (costs.size() > 1 ? " and " : "") + costs.back();
  if (!climb.network_rate.empty()) {
    text += fmt::format(", against {:.3f} ms for the network",
                        1e3 / percentile(climb.network_rate, 0.5));
  }
  if (const std::optional<double> hidden = hidden_percent(best->trial.value());
      hidden && best->lanes > 1) {
    text += fmt::format("; {} lanes hide {:.0f}% of the copying", best->lanes, *hidden);
  }
  return text + ". ";
}

// Such as "TEXT: fused, lanes. ", or nothing when no step passes.
std::string name_steps(const Climb& climb, std::string_view text,
                       const std::function<bool(const StepResult&)>& passes) {
  std::vector<std::string> keys;
  for (const StepResult& result : climb.steps) {
    if (passes(result)) {
      keys.push_back(result.step.key);
    }
  }
  return keys.empty() ? "" : fmt::format("{}: {}. ", text, join(keys, ", "));
}

std::string doubts(const Climb& climb) {
  return name_steps(climb, "The detections disagree in",
                    [](const StepResult& result) { return result.accord == Accord::disagrees; }) +
         name_steps(climb, "No boxes were compared in", compared_nothing);
}

std::string how_configured_fares(const Climb& climb) {
  if (!climb.configured) {
    return "";
  }
  const pipeline::Verdict verdict = pipeline::find_bottleneck(climb.configured->facts);
  return fmt::format("As configured it runs at {:.1f} frames/s, and the bottleneck is the {}.",
                     percentile(settled_samples(*climb.configured, "frames_per_second"), 0.5),
                     to_string(verdict.bottleneck));
}

}  // namespace

std::string answer_of(const Climb& climb) {
  return std::string(trim(doubts(climb) + what_copies_cost(climb) + what_to_set(climb) +
                          how_configured_fares(climb)));
}

std::vector<Table> tables_of(const Climb& climb) {
  Table ladder{"ladder", "The ladder", "frames/s", Table::Chart::bars};
  Table bus{"bus", "Over the bus, for each frame"};
  Table stages{"stages", "A lane's time for each frame", "microseconds", Table::Chart::stacked};
  Table lane_time{"lane_time", "One lane's stages against its whole batch"};
  Table agreement{"agreement", fmt::format("Detections, against the step {}", climb.reference)};
  const std::vector<Stage> used = stages_used(climb);
  for (const StepResult& result : climb.steps) {
    const Step& step = result.step;
    ladder.lines.push_back(ladder_line(result, climb));
    if (!result.trial) {
      continue;
    }
    stages.lines.push_back({step.key, step.label, stage_figures(*result.trial, used)});
    if (climb.on_gpu) {
      bus.lines.push_back({step.key, step.label, bus_figures(*result.trial)});
    }
    if (result.lanes == 1) {
      lane_time.lines.push_back({step.key, step.label, lane_time_figures(*result.trial)});
    }
    if (result.agreement) {
      agreement.lines.push_back(agreement_line(result, *result.agreement));
    }
  }
  if (!climb.network_rate.empty()) {
    ladder.lines.push_back(
        {"network", "the network alone", speed_figures({climb.network_rate}, climb)});
  }
  if (climb.configured) {
    ladder.lines.push_back(configured_line(*climb.configured, climb));
  }
  std::vector<Table> tables{ladder, bus, stages, lane_time, agreement};
  std::erase_if(tables, [](const Table& table) { return table.lines.empty(); });
  return tables;
}

Timeline timeline_of(const Climb& climb) {
  constexpr int batches_shown = 4;
  constexpr int sources_shown = 4;
  const StepResult* best = fastest_copying(climb);
  if (best == nullptr) {
    return {};
  }
  const Timeline& whole = best->trial.value().timeline;
  const auto lane = std::ranges::find(whole.tracks, RowKind::lane,
                                      [](const Timeline::Track& track) { return track.row.kind; });
  std::vector<Span> batches = lane == whole.tracks.end() ? std::vector<Span>{} : lane->spans;
  std::erase_if(batches, [](const Span& span) { return span.stage != Stage::batch; });
  if (batches.empty()) {
    return {};
  }
  const std::size_t first =
      (batches.size() - std::min<std::size_t>(batches.size(), batches_shown)) / 2;
  const TimePoint begin = batches[first].begin;
  const TimePoint end = batches[std::min(first + batches_shown, batches.size()) - 1].end;

  Timeline shown;
  int sources = 0;
  for (Timeline::Track track : whole.tracks) {
    std::erase_if(track.spans,
                  [&](const Span& span) { return span.end <= begin || span.begin >= end; });
    for (Span& span : track.spans) {
      span.begin = std::max(span.begin, begin);
      span.end = std::min(span.end, end);
    }
    if (!track.spans.empty() && (track.row.kind != RowKind::source || ++sources <= sources_shown)) {
      shown.tracks.push_back(std::move(track));
    }
  }
  return shown;
}

}  // namespace saccade::bench
