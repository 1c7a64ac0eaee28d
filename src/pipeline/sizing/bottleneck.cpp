#include "pipeline/sizing/bottleneck.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/threads/cores.h"
#include "pipeline/sizing/resources.h"
#include "video/split/decode_capacity.h"

// Being busy proves little: batches leave whenever the GPU would idle, so it is always busy. What
// tells is where frames pile up. If sources are not held back, they are the limit. Otherwise frames
// wait either for the outputs or for the lanes, and only within the lanes does the busiest win.
namespace saccade::pipeline {
namespace {

// Starting and draining hold sources back a little in any run.
constexpr double noticeably_held_back = 0.15;
constexpr double saturated = 0.85;

double ratio(double part, double whole) {
  return whole > 0 ? part / whole : 0;
}

std::string percent(double share) {
  return fmt::format("{:.0f}%", 100 * share);
}

double seconds_in(const RunFacts& facts, Stage stage) {
  return total_of(facts.stages, stage).seconds;
}

bool cores_are_full(const RunFacts& facts) {
  return facts.cores_used >= saturated * facts.cores;
}

std::string cores_in_use(const RunFacts& facts) {
  return fmt::format("{:.1f} of {} cores were in use", facts.cores_used, facts.cores);
}

std::string decoder_advice(const RunFacts& facts) {
  // A card has up to 7 decoders, and a stream runs on one of them.
  constexpr std::size_t streams_for_every_decoder = 8;
  const std::string more_files = facts.files_waited
                                     ? "read more files at once (pipeline.max_open_sources)"
                                     : "give one run more files";
  if (!facts.mostly_nvdec) {
    return more_files + ", as cores are left";
  }
  if (facts.of_pictures) {
    return "use smaller pictures, or several cards";
  }
  if (facts.open_sources < streams_for_every_decoder && !facts.files_were_split) {
    return more_files + ", as these could not be split among the card's decoders";
  }
  // A core decodes about 3% of what the largest cards do.
  constexpr double cores_that_pay = 4;
  const double idle = facts.cores - facts.cores_used;
  return !facts.uses_spare_cores && !facts.has_cameras && idle >= cores_that_pay
             ? fmt::format("try --decoder both, as {:.0f} cores were idle", idle)
             : "use smaller pictures or HEVC, which the card's decoders take faster";
}

// For frames that the CPU decoded beside a card.
std::string nvdec_advice(const RunFacts& facts) {
  return facts.may_use_nvdec ? "use a codec that the card can decode"
                             : "let the card decode (pipeline.decoder is cpu, or NVDEC is missing)";
}

std::string bus_advice(const RunFacts& facts) {
  if (facts.transfer.mode != Memory::pinned) {
    return "try --transfer pinned; `saccade bench pipeline` compares the modes";
  }
  if (facts.mostly_nvdec) {
    return "annotate fewer frames (--fps), since only those cross the bus";
  }
  return nvdec_advice(facts) + ", so that frames cross compressed";
}

Verdict judge_sources(const RunFacts& facts) {
  // A decoder that writes managed memory waits for its pages, which shows as slow decoding.
  if (facts.on_gpu && !facts.mostly_nvdec && facts.transfer.mode == Memory::managed) {
    return {Bottleneck::bus,
            "decoding could not keep up while its buffers moved to and from the card",
            bus_advice(facts)};
  }
  if (cores_are_full(facts)) {
    const bool could_use_nvdec = facts.on_gpu && !facts.mostly_nvdec;
    return {Bottleneck::cpu, cores_in_use(facts) + ", and decoding could not keep up",
            could_use_nvdec ? nvdec_advice(facts) + ", or add cores"
                            : "add cores, or use smaller pictures"};
  }
  return {Bottleneck::decoder,
          fmt::format("sources spent {} of the time reading and decoding",
                      percent(1 - facts.held_back)),
          decoder_advice(facts)};
}

double annotating_share(const RunFacts& facts) {
  return busy_share(facts, Stage::fetch) + busy_share(facts, Stage::draw) +
         busy_share(facts, Stage::encode);
}

Verdict judge_outputs(const RunFacts& facts) {
  return {Bottleneck::sink,
          fmt::format("frames spent {} of their time waiting for the outputs",
                      percent(facts.after_analysis)),
          annotating_share(facts) > busy_share(facts, Stage::write)
              ? "annotate fewer frames (--fps), or leave out --annotate"
              : "write to a faster disk, or speed up the program that reads the records"};
}

// Of the time that the card computes, the share that really goes into reading over the bus.
double crossing_share(const RunFacts& facts) {
  if (!crosses_in_preprocess(facts)) {
    return 0;
  }
  const double crossing = seconds_per_frame(facts.stages, Stage::preprocess);
  return ratio(crossing, crossing + seconds_per_frame(facts.stages, Stage::network) +
                             seconds_per_frame(facts.stages, Stage::postprocess));
}

Verdict judge_cuda_lanes(const RunFacts& facts) {
  const double computing = busy_share(facts, Stage::compute);
  const double copying =
      std::max(busy_share(facts, Stage::upload), busy_share(facts, Stage::fetch));
  const double busiest = std::max(computing, copying);
  const double staging = ratio(seconds_in(facts, Stage::staging), seconds_in(facts, Stage::batch));
  if (busiest < saturated && staging > 0.5) {
    return {
        Bottleneck::cpu,
        fmt::format("lanes spent {} of their time filling write-combined memory", percent(staging)),
        "set pipeline.write_combined to false"};
  }
  if (busiest < (cores_are_full(facts) ? saturated : 0.5)) {
    return {Bottleneck::cpu,
            fmt::format("the card waited for the host, and {}", cores_in_use(facts)),
            "add cores or lanes (pipeline.lanes), or use larger batches"};
  }
  if (copying > computing) {
    return {Bottleneck::bus,
            fmt::format("frames were being copied {} of the time", percent(copying)),
            bus_advice(facts)};
  }
  if (const double crossing = crossing_share(facts); crossing > 0.5) {
    return {
        Bottleneck::bus,
        fmt::format("reading frames over the bus took {} of the card's time", percent(crossing)),
        bus_advice(facts)};
  }
  return {Bottleneck::gpu, fmt::format("it was computing {} of the time", percent(computing)),
          computing < saturated ? "add lanes (pipeline.lanes) to fill the gaps"
                                : "use a lighter model, or analyse fewer frames (--fps)"};
}

Verdict judge_lanes(const RunFacts& facts) {
  if (facts.on_gpu) {
    return judge_cuda_lanes(facts);
  }
  return {Bottleneck::cpu, fmt::format("frames waited for the model, and {}", cores_in_use(facts)),
          "use a GPU or a lighter model, or analyse fewer frames (--fps)"};
}

Verdict judge_classifiers(const RunFacts& facts) {
  return {facts.on_gpu ? Bottleneck::gpu : Bottleneck::cpu,
          fmt::format("frames spent {} of their time waiting for the classifiers",
                      percent(facts.classifying)),
          "give the classifiers a longer refresh, fewer classes or a lower max_crops"};
}

// Cameras are never held back, so what tells is where their frames are lost.
Verdict judge_cameras(const RunFacts& facts) {
  constexpr double noticeable = 0.01;
  if (facts.lagged > std::max(facts.dropped, noticeable)) {
    return {
        !facts.mostly_nvdec && cores_are_full(facts) ? Bottleneck::cpu : Bottleneck::decoder,
        fmt::format("{} of the cameras' frames were late or damaged, and left undecoded",
                    percent(facts.lagged)),
        "use smaller pictures, sleep or keyframes_only, add a GPU, or check the network for loss"};
  }
  if (facts.dropped <= noticeable) {
    return {Bottleneck::none, "the cameras' frames were analysed as they came",
            "nothing is needed"};
  }
  const double writing = std::max(busy_share(facts, Stage::write), annotating_share(facts));
  if (writing > saturated) {
    return {Bottleneck::sink, fmt::format("the outputs were busy {} of the time", percent(writing)),
            judge_outputs(facts).advice};
  }
  return judge_lanes(facts);
}

}  // namespace

std::string_view to_string(Bottleneck bottleneck) {
  constexpr std::array<std::string_view, 6> names{"decoder", "bus", "GPU", "CPU", "sink", "none"};
  return names.at(static_cast<std::size_t>(bottleneck));
}

RunFacts gather_facts(const Statistics& statistics, const Resources& resources) {
  const auto received = static_cast<double>(statistics.camera_frames.received);
  return {.seconds = statistics.seconds,
          .stages = resources.recorder->totals(),
          .held_back = statistics.held_back,
          .after_analysis = statistics.after_analysis,
          .cores_used = ratio(statistics.cpu_seconds, statistics.seconds),
          .cores = available_cores(),
          .open_sources = statistics.open_sources,
          .on_gpu = resources.device.has_value(),
          .mostly_nvdec = statistics.decoded_on_gpu > statistics.decoded_on_cpu,
          .transfer = resources.options.transfer,
          .has_cameras = statistics.cameras > 0,
          .dropped = ratio(static_cast<double>(statistics.camera_frames.dropped), received),
          .lagged = ratio(static_cast<double>(statistics.lagged), received),
          .classifying = statistics.classifying,
          .may_use_nvdec = resources.options.decoder != video::DecoderChoice::cpu,
          .files_waited = statistics.sources - statistics.cameras > statistics.open_sources,
          .files_were_split = resources.capacity && resources.capacity->has_split(),
          .uses_spare_cores = resources.options.decoder == video::DecoderChoice::both,
          .of_pictures = std::cmp_less_equal(statistics.delivered.frames, statistics.sources)};
}

double busy_share(const RunFacts& facts, Stage stage) {
  const StageTotal& total = total_of(facts.stages, stage);
  const double share = ratio(total.busy_seconds, facts.seconds);
  if (!is_part_of_compute(stage)) {
    return std::min(share, 1.0);
  }
  const StageTotal& compute = total_of(facts.stages, Stage::compute);
  const double scale =
      ratio(static_cast<double>(compute.frames), static_cast<double>(total.frames));
  return std::min({share * scale, ratio(compute.busy_seconds, facts.seconds), 1.0});
}

bool crosses_in_preprocess(const RunFacts& facts) {
  const gpu::TransferOptions& transfer = facts.transfer;
  const bool deferred =
      transfer.mode == Memory::mapped || (transfer.mode == Memory::managed && !transfer.prefetch);
  return deferred && total_of(facts.stages, Stage::upload).bytes > 0;
}

Verdict find_bottleneck(const RunFacts& facts) {
  if (facts.has_cameras) {
    return judge_cameras(facts);
  }
  // A split file's frames come in bursts, which pile up for a moment though nothing is full.
  const auto is_full = [&](Stage stage) { return busy_share(facts, stage) >= saturated; };
  const bool only_bursts =
      facts.files_were_split && facts.classifying <= 0.5 && !cores_are_full(facts) &&
      annotating_share(facts) < saturated &&
      std::ranges::none_of(std::array{Stage::compute, Stage::upload, Stage::write}, is_full);
  if (facts.held_back < noticeably_held_back || only_bursts) {
    return judge_sources(facts);
  }
  if (facts.classifying > 0.5) {
    return judge_classifiers(facts);
  }
  return facts.after_analysis > 0.5 ? judge_outputs(facts) : judge_lanes(facts);
}

}  // namespace saccade::pipeline
