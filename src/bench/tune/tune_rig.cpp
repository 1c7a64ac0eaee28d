#include "bench/tune/tune_rig.h"

#include <fmt/core.h>
#include <malloc.h>

#include <algorithm>
#include <fstream>
#include <utility>

#include "base/host_memory.h"
#include "bench/decode/looped_decoder.h"
#include "bench/source_check.h"
#include "bench/trial.h"
#include "bench/tune/tune_rate.h"
#include "pipeline/inference/framing.h"

namespace saccade::bench::tune {
namespace {

// For sources that state no rate.
constexpr double usual_camera_rate = 25;

// From a file of lines such as "VmRSS:  1024 kB". 0 when the key is absent.
double bytes_listed(const char* path, std::string_view key) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(key)) {
      return std::stod(line.substr(key.size())) * 1024;
    }
  }
  return 0;
}

double resident_bytes() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
  return bytes_listed("/proc/self/status", "VmRSS:");
}

double free_card_bytes(const std::optional<gpu::Device>& device) {
  return device ? static_cast<double>(gpu::free_memory(*device)) : 0;
}

bool is_on_card(const OpenSources& open) {
  return std::ranges::any_of(
      open.samples(), [](const Frame& frame) { return frame.buffer->memory == Memory::device; });
}

Camera camera_of(const OpenSources& open) {
  const auto size_of = [](const Frame& frame) {
    return fmt::format("{}x{}", frame.picture.display_width, frame.picture.display_height);
  };
  const std::string size = size_of(open.samples().front());
  const bool alike = std::ranges::all_of(
      open.samples(), [&](const Frame& frame) { return size_of(frame) == size; });
  return {alike ? size : "mixed sizes", open.frame_rate(), open.analysed_rate()};
}

Period run_through(OpenSources& open, const Schedule& schedule, pipeline::Resources& resources,
                   double seconds) {
  const std::size_t count =
      schedule.phases.empty() ? open.sources().size() : schedule.phases.size();
  resources.limits.open_sources = static_cast<int>(count);
  pipeline::ReaderFactory own_reader = std::exchange(resources.open_reader, open.lender(schedule));
  try {
    const Trial trial = run_trial(open.sources().first(count), resources,
                                  {.warm_up_seconds = seconds / 3, .seconds = seconds});
    resources.open_reader = std::move(own_reader);
    return trial.periods.front();
  } catch (...) {
    resources.open_reader = std::move(own_reader);
    throw;
  }
}

}  // namespace

Rig::Rig(const config::Config& config, std::span<const pipeline::SourceOptions> sources)
    : options_(config.pipeline),
      sources_(sources),
      device_(gpu::select_device(config.device)),
      detector_(model::load_detector(config.model)) {}

int Rig::load(const Setting& setting) {
  if (loaded_ != setting) {
    loaded_.reset();
    resources_ = {};
    if (host_route_ != setting.route) {
      on_host_.reset();
    }
    pipeline::ResourceOptions wanted{options_, pipeline::max_open_sources_limit};
    wanted.tiles = {sources_.front().tiles};
    wanted.demands = demands_of(sources_, detector_.input);
    wanted.pipeline.batch = setting.batch;
    wanted.pipeline.lanes = setting.lanes;
    wanted.pipeline.decoder = setting.route.decoder;
    wanted.pipeline.transfer.mode = setting.route.transfer;
    // `auto` must come to what it would in a run, which sizes its engine before it opens a source.
    wanted.make_engine = [this](const model::Model& shaped, engine::EngineOptions options) {
      engine_budget_ = std::max(engine_budget_, options.memory_budget);
      options.memory_budget = engine_budget_;
      return engine::make_engine(shaped, device_, options);
    };
    resources_ = pipeline::make_resources(detector_, device_, wanted);
    loaded_ = setting;
  }
  return resources_.engine()->lane_count();
}

OpenSources& Rig::sources_for(const Setting& setting) {
  load(setting);
  if (on_card_ && setting.route.decoder != video::DecoderChoice::cpu) {
    return *on_card_;
  }
  if (on_host_) {
    return *on_host_;
  }
  auto open = std::make_unique<OpenSources>(sources_, resources_.limits.open_sources,
                                            resources_.open_reader, is_still);
  if (camera_.size.empty()) {
    camera_ = camera_of(*open);
  }
  host_route_ = setting.route;
  std::unique_ptr<OpenSources>& place = is_on_card(*open) ? on_card_ : on_host_;
  place = std::move(open);
  return *place;
}

std::shared_ptr<engine::Engine> Rig::engine_for(const Frame& frame, std::size_t source) {
  return resources_.engines->wait_for(
      seen_size(frame.picture, sources_[source % sources_.size()], detector_.input));
}

// So that no build falls in a measurement, where a source's size was not known before it opened.
OpenSources& Rig::with_engines(OpenSources& open) {
  for (std::size_t index = 0; index < open.samples().size(); ++index) {
    engine_for(open.samples()[index], index);
  }
  return open;
}

Decoding Rig::survey(const Setting& setting, double seconds) {
  // The engine's pools go too, since they keep the buffers of sources that have closed.
  if (on_host_) {
    on_host_.reset();
    loaded_.reset();
  }
  load(setting);
  const double card_before = free_card_bytes(device_);
  const double host_before = resident_bytes();
  OpenSources& open = sources_for(setting);
  Decoding decoding{is_on_card(open), open.sources().size(), open.measure_decoding(seconds)};
  const double taken =
      decoding.on_card ? card_before - free_card_bytes(device_) : resident_bytes() - host_before;
  decoding.bytes_per_source = std::max(taken, 0.0) / static_cast<double>(decoding.open_sources);
  return decoding;
}

std::optional<Keyframes> Rig::survey_keyframes(const Setting& setting, double seconds) {
  load(setting);
  return measure_keyframes(sources_, resources_.open_reader, resources_.limits.open_sources,
                           seconds);
}

double Rig::saturated_rate(const Setting& setting, double seconds) {
  return run_through(with_engines(sources_for(setting)), {}, resources_, seconds).frames_per_second;
}

Reading Rig::paced(const Setting& setting, double load, double limit_ms, double seconds) {
  OpenSources& open = with_engines(sources_for(setting));
  const double camera_rate = open.analysed_rate() > 0 ? open.analysed_rate() : usual_camera_rate;
  const Period period = run_through(open, plan_cameras(load, camera_rate, open.sources().size()),
                                    resources_, seconds);
  return {load * open.share_of_pace(limit_ms / 1000), period.latency_p99_ms};
}

double Rig::compute_rate(const Setting& setting, double seconds) {
  const OpenSources& own = sources_for(setting);
  const std::span<const Frame> samples = (on_card_ ? *on_card_ : own).samples();
  engine::Engine& engine = *engine_for(samples.front(), 0);
  std::vector<InferenceRequest> batch(engine.batch_sizes().back());
  for (std::size_t index = 0; index < batch.size(); ++index) {
    const Frame& sample = samples[index % samples.size()];
    batch[index] = {sample.picture, sample.buffer};
  }
  const auto detect = [&](std::size_t lane) { engine.lane(static_cast<int>(lane)).predict(batch); };
  double slots = 0;
  for (std::size_t index = 0; index < samples.size(); ++index) {
    InferenceRequest request{samples[index].picture};
    pipeline::set_framing(request, sources_[index % sources_.size()], engine);
    slots += request.tiles.slots();
  }
  const double frames = static_cast<double>(batch.size() * samples.size()) / slots;
  return frames * calls_per_second(engine.lane_count(), seconds, detect);
}

double Rig::free_bytes(const Setting& setting, const Decoding& decoding) {
  sources_for(setting);
  return (decoding.on_card ? free_card_bytes(device_) : static_cast<double>(free_host_memory())) +
         decoding.bytes_per_source * static_cast<double>(decoding.open_sources);
}

DecoderCount Rig::count_card_decoders(int wanted, const std::function<bool()>& give_up) {
  on_card_.reset();
  on_host_.reset();
  loaded_.reset();
  resources_ = {};
  const StoredClip clip(sources_.front().url);
  return count_decoders(
      wanted, [&] { return std::make_shared<LoopedDecoder>(clip, device_); }, give_up);
}

}  // namespace saccade::bench::tune
