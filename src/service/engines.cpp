#include "service/engines.h"

#include <fmt/core.h>

#include <algorithm>
#include <future>
#include <mutex>

#include "base/error.h"
#include "base/host_memory.h"
#include "base/log.h"
#include "base/timing/phase.h"
#include "engine/gpu_libraries.h"
#include "model/input_shapes.h"
#include "model/store/fetch.h"
#include "pipeline/inference/framing.h"
#include "pipeline/sources/source_list.h"
#include "service/network_plan.h"
#include "service/source_checks.h"

namespace saccade::service {
namespace {

// A device, and the options as it can meet them.
struct Site {
  std::optional<gpu::Device> device;
  pipeline::PipelineOptions options;
};

std::vector<Site> open_sites(const config::Config& config, const Engines* decoding_of) {
  std::vector<Site> sites;
  if (decoding_of != nullptr) {
    for (const pipeline::Resources& resources : decoding_of->devices) {
      sites.push_back({resources.device, config.pipeline});
      sites.back().options.decoder = resources.options.decoder;
    }
    return sites;
  }
  sites.push_back({gpu::select_device(config.device)});
  for (const gpu::DeviceChoice choice : config.more_devices) {
    sites.push_back({gpu::select_device(choice)});
  }
  log_phase("the device is open");
  for (Site& site : sites) {
    site.options = pipeline::settle_options(config.pipeline, site.device);
  }
  return sites;
}

void add_all(NetworkPlan& plan, std::span<const pipeline::SourceOptions> sources) {
  const pipeline::SourceOptions* previous = nullptr;
  for (const pipeline::SourceOptions& source : sources) {
    if (previous == nullptr || !share_checks(source, *previous)) {
      plan.add(source);
    }
    previous = &source;
  }
}

void add_sources(NetworkPlan& plan, const EngineRequest& request) {
  add_all(plan, request.sources);
  if (request.if_they_fit == nullptr) {
    return;
  }
  std::erase_if(*request.if_they_fit, [&](const pipeline::SourceOptions& source) {
    try {
      plan.add(source);
      return false;
    } catch (const UsageError&) {
      return true;
    }
  });
}

// Empty unless it is named as a video is: a playlist or a device may not bear being opened twice.
std::string first_file_of(std::span<const pipeline::SourceOptions> sources) {
  if (sources.empty()) {
    return {};
  }
  const pipeline::SourceOptions& first = sources.front();
  const bool is_plain =
      !is_camera(first) && !first.camera.keyframes_only && pipeline::has_media_extension(first.url);
  return is_plain ? first.url : "";
}

std::vector<TileGrid> tiles_of(const EngineRequest& request) {
  std::vector tiles = pipeline::tiles_of(request.sources);
  // Sources that come later have these too.
  tiles.push_back(request.config.source_defaults.tiles);
  return tiles;
}

// Cameras are spread over the devices.
void add_demands(std::vector<pipeline::Demand>& demands, const std::vector<pipeline::Demand>& more,
                 std::size_t devices) {
  for (const pipeline::Demand& demand : more) {
    demands.emplace_back(demand).frames /= static_cast<double>(devices);
  }
}

// Of a draft that is still to be compiled.
std::vector<pipeline::Demand> demands_on(NetworkPlan& plan, std::size_t draft,
                                         const EngineRequest& request, std::size_t devices,
                                         pipeline::PictureSizes& sizes) {
  const InputFormat& own = plan.drafts()[draft].detector->input;
  const auto uses_it = [&](const pipeline::SourceOptions& source) {
    return plan.choices().at(source.model).draft == draft;
  };
  std::vector<pipeline::Demand> demands;
  add_demands(demands, list_demands(request.sources, own, sizes, uses_it), devices);
  if (request.if_they_fit != nullptr) {
    add_demands(demands, list_demands(*request.if_they_fit, own, sizes, uses_it), devices);
  }
  if (demands.empty()) {
    demands.push_back(demand_to_come(request.config.source_defaults, own));
  }
  return demands;
}

// The second reading of the model need not wait for the driver either.
void read_first_shape(NetworkPlan& plan, const EngineRequest& request,
                      pipeline::PictureSizes& sizes) {
  const std::optional<model::Model>& detector = plan.drafts().front().detector;
  if (!detector || !detector->shapes || request.sources.empty()) {
    return;
  }
  const pipeline::SourceOptions& first = request.sources.front();
  if (const auto seen = demand_of(first, sizes.of(first), detector->input).seen;
      seen && *first.model == pipeline::SourceModel{}) {
    detector->shapes->read_ahead(*seen);
  }
}

std::shared_ptr<const CompiledNetwork> compile(const NetworkPlan::Draft& draft,
                                               std::span<const Site> sites,
                                               std::span<const pipeline::Resources> decoding_of,
                                               pipeline::ResourceOptions options) {
  // Budgets come from the memory that is free, which two at once would both count on.
  static std::mutex one_at_a_time;
  const std::lock_guard lock(one_at_a_time);
  const model::Model& detector = *draft.detector;
  auto network = std::make_shared<CompiledNetwork>(CompiledNetwork{
      draft.key, detector.default_confidence, detector.boxes().format.max_detections,
      pipeline::scores_for_lanes(detector.boxes().class_thresholds, options.tracker),
      static_cast<double>(detector.input.width) * detector.input.height});
  for (std::size_t index = 0; index < sites.size(); ++index) {
    options.pipeline = sites[index].options;
    options.decoding_of = decoding_of.empty() ? nullptr : &decoding_of[index];
    options.row_prefix =
        (index == 0 ? "" : fmt::format("device {} ", index)) +
        (draft.source.empty() ? "" : fmt::format("{} for {} ", detector.name, draft.source));
    try {
      network->devices.push_back(pipeline::make_resources(detector, sites[index].device, options));
    } catch (const UsageError& error) {
      throw draft.source.empty() ? error
                                 : UsageError(fmt::format("{}: {}", draft.source, error.what()));
    }
  }
  return network;
}

// Takes out a network and its sources, unless one of those must run. Such sources came first.
bool do_without(NetworkPlan& plan, std::size_t draft, const EngineRequest& request) {
  if (request.if_they_fit == nullptr ||
      std::ranges::count(*request.if_they_fit, plan.drafts()[draft].source,
                         &pipeline::SourceOptions::name) == 0) {
    return false;
  }
  plan.drop(draft);
  std::erase_if(*request.if_they_fit, [&](const pipeline::SourceOptions& source) {
    return !plan.choices().contains(source.model);
  });
  return true;
}

// A source whose assignment stays keeps its very objects, by which later stages tell a change.
void keep_if_equal(pipeline::Assignment& assignment, const pipeline::Assignment& earlier) {
  if (*assignment.model == *earlier.model) {
    assignment.model = earlier.model;
  }
  if (assignment.class_thresholds && earlier.class_thresholds &&
      *assignment.class_thresholds == *earlier.class_thresholds) {
    assignment.class_thresholds = earlier.class_thresholds;
  }
}

void assign_sources(Engines& engines, const NetworkPlan& plan, const EngineRequest& request) {
  auto assignments = std::make_shared<pipeline::Assignments>();
  for (const auto& [keys, choice] : plan.choices()) {
    pipeline::Assignment& assignment = (*assignments)[keys];
    assignment = assign(choice.options, *engines.networks[choice.draft], request.config,
                        *engines.networks.front());
    assignment.detector = choice.draft;
    if (request.earlier != nullptr && request.earlier->assignments->contains(keys)) {
      keep_if_equal(assignment, request.earlier->assignments->at(keys));
    }
    engines.options.emplace(keys, choice.options);
  }
  engines.devices = engines.networks.front()->devices;
  for (pipeline::Resources& resources : engines.devices) {
    resources.model = assignments->at({}).model;
    resources.tracker = request.config.tracker;
  }
  engines.assignments = std::move(assignments);
}

const CompiledNetwork& network_of(const Engines& engines, const pipeline::SourceOptions& source) {
  return *engines.networks[engines.assignments->at(source.model).detector];
}

void prepare_for(pipeline::EngineSet& engines, const pipeline::SourceOptions& source) {
  if (source.skip_still) {
    engines.prepare_comparisons();
  }
  if (source.tiles != TileGrid{}) {
    check_tiles(source, *engines.wait_for(std::nullopt));
  }
}

// Before those sources start, or lanes would be capturing while the driver makes their decoders.
// Only cameras are made room for, since files can wait.
void prepare_for(const Engines& engines, std::span<const pipeline::SourceOptions> sources,
                 pipeline::PictureSizes& sizes) {
  for (const std::shared_ptr<const CompiledNetwork>& network : engines.networks) {
    const auto is_its_camera = [&](const pipeline::SourceOptions& source) {
      return is_paced(source) && &network_of(engines, source) == network.get();
    };
    const InputFormat& own = network->devices.front().engines->input();
    std::vector<pipeline::Demand> demands;
    add_demands(demands, list_demands(sources, own, sizes, is_its_camera), engines.devices.size());
    for (const pipeline::Resources& resources : network->devices) {
      resources.engines->prepare(demands);
    }
  }
  for (const pipeline::SourceOptions& source : sources) {
    if (source.skip_still || source.tiles != TileGrid{}) {
      for (const pipeline::Resources& resources : network_of(engines, source).devices) {
        prepare_for(*resources.engines, source);
      }
    }
  }
}

}  // namespace

std::shared_ptr<const result::ModelInfo> Engines::model_of(
    const pipeline::SourceOptions& source) const {
  const auto found = assignments->find(source.model);
  return found == assignments->end() ? nullptr : found->second.model;
}

double Engines::turn_timeout(double lane_timeout) const {
  if (devices.front().device) {
    return lane_timeout;
  }
  // A CPU lane takes its batch's frames one after another, and a huge input is slow but not hung.
  constexpr double usual_pixels = 1024 * 1024;
  double pixels = usual_pixels;
  for (const std::shared_ptr<const CompiledNetwork>& network : networks) {
    pixels = std::max(pixels, network->input_pixels);
  }
  return lane_timeout * devices.front().engine()->batch_sizes().back() * (pixels / usual_pixels);
}

pipeline::PipelineSetup Engines::plan_pipeline() const {
  pipeline::PipelineSetup setup = pipeline::plan_pipeline(devices);
  setup.settings.blur = model().blur.labels;
  setup.settings.default_hide = default_hide;
  for (std::size_t index = 0; index < devices.size(); ++index) {
    pipeline::ModelRouting& routing = setup.contexts[index].routing;
    pipeline::DetectorSetup detector = routing.detectors.front();
    detector.waiting_bytes /= networks.size();
    routing = {.assignments = assignments};
    for (const std::shared_ptr<const CompiledNetwork>& network : networks) {
      detector.engines = network->devices[index].engines;
      detector.model = network->devices[index].model;
      if (!routing.detectors.empty()) {
        setup.in_flight.frames += pipeline::frames_in_flight(*detector.engines->first(), 0);
      }
      routing.detectors.push_back(detector);
    }
  }
  return setup;
}

ReloadScope reload_scope_for(const config::Config& before, const config::Config& after) {
  const pipeline::PipelineOptions& old = before.pipeline;
  pipeline::PipelineOptions now = after.pipeline;
  if (before.device != after.device || before.more_devices != after.more_devices ||
      old.decoder != now.decoder || old.transfer != now.transfer ||
      old.host_memory_mb != now.host_memory_mb || old.max_open_sources != now.max_open_sources ||
      old.max_decoders_per_file != now.max_decoders_per_file) {
    return ReloadScope::decoders_too;
  }
  now.lane_timeout = old.lane_timeout;
  return old == now ? ReloadScope::nothing : ReloadScope::engines;
}

Engines load_engines(const EngineRequest& request) {
  constexpr std::size_t plenty_of_sources = 1024;
  const config::Config& config = request.config;
  const Engines* decoding_of =
      request.scope == ReloadScope::decoders_too ? nullptr : request.earlier;
  // The driver takes longer to start than the model to read. A download waits for the device,
  // since that may be refused.
  const bool starts_driver =
      decoding_of == nullptr && config.device.kind != gpu::DeviceChoice::Kind::cpu;
  const bool reads_meanwhile =
      starts_driver && (!config.model.path.empty() || model::is_fetched(config.model.name));
  [[maybe_unused]] const std::future<void> preloading =
      starts_driver ? std::async(std::launch::async, engine::preload_gpu_libraries)
                    : std::future<void>();
  pipeline::PictureSizes sizes(request.running_sizes);
  std::future<NetworkPlan> reading =
      std::async(reads_meanwhile ? std::launch::async : std::launch::deferred, [&] {
        NetworkPlan plan(config, request.scope == ReloadScope::nothing ? request.earlier : nullptr,
                         request.rereads);
        read_first_shape(plan, request, sizes);
        log_phase("the model is read");
        return plan;
      });
  const std::vector<Site> sites = open_sites(config, decoding_of);
  NetworkPlan plan = reading.get();
  add_sources(plan, request);

  pipeline::ResourceOptions options{
      .source_count = request.open_ended ? plenty_of_sources : config.sources.size(),
      .recorder = request.recorder,
      .tracker = config.tracker,
      .devices = static_cast<int>(sites.size()),
      .networks = static_cast<int>(plan.drafts().size()),
      .first_file = first_file_of(request.sources),
      .tiles = tiles_of(request)};
  std::span<const pipeline::Resources> decoding;
  if (decoding_of != nullptr) {
    decoding = decoding_of->devices;
  }
  Engines engines{.default_hide = config.source_defaults.hide};
  while (engines.networks.size() < plan.drafts().size()) {
    NetworkPlan::Draft& draft = plan.drafts()[engines.networks.size()];
    if (draft.detector) {
      options.demands = demands_on(plan, engines.networks.size(), request, sites.size(), sizes);
      try {
        draft.kept = compile(draft, sites, decoding, options);
      } catch (const Error&) {
        if (!do_without(plan, engines.networks.size(), request)) {
          throw;
        }
        continue;
      }
      draft.detector.reset();
      return_free_memory();
    }
    decoding = engines.networks.emplace_back(draft.kept)->devices;
  }
  assign_sources(engines, plan, request);
  prepare_for(engines, request.sources, sizes);
  if (request.if_they_fit != nullptr) {
    prepare_for(engines, *request.if_they_fit, sizes);
  }
  return engines;
}

std::shared_ptr<const Engines> adjust_engines(const std::shared_ptr<const Engines>& earlier,
                                              const config::Config& config,
                                              std::span<const pipeline::SourceOptions> sources,
                                              std::span<const pipeline::SourceModel> unused) {
  NetworkPlan plan(config, earlier.get(), false);
  add_all(plan, sources);
  if (!std::ranges::all_of(plan.drafts(),
                           [](const auto& draft) { return draft.kept != nullptr; })) {
    return nullptr;
  }
  pipeline::PictureSizes sizes;
  // The plan always has the run's own model, which stays even when no source has it.
  const auto is_planned = [&](const pipeline::SourceModel& keys) {
    return plan.choices().contains(keys);
  };
  const auto is_assigned = [&](const pipeline::SourceOptions& source) {
    return earlier->assignments->contains(source.model);
  };
  if (std::ranges::all_of(unused, is_planned) && std::ranges::all_of(sources, is_assigned)) {
    prepare_for(*earlier, sources, sizes);
    return earlier;
  }
  auto engines = std::make_shared<Engines>(*earlier);
  const auto& networks = engines->networks;
  pipeline::Assignments assignments = *earlier->assignments;
  for (const pipeline::SourceModel& keys : unused) {
    if (!is_planned(keys)) {
      assignments.erase(keys);
      engines->options.erase(keys);
    }
  }
  for (const auto& [keys, choice] : plan.choices()) {
    if (engines->options.emplace(keys, choice.options).second) {
      const auto network = std::ranges::find(networks, plan.drafts()[choice.draft].kept);
      pipeline::Assignment& assignment = assignments[keys];
      assignment = assign(choice.options, **network, config, *networks.front());
      assignment.detector = network - networks.begin();
    }
  }
  std::set<std::size_t> in_use;
  for (const auto& [keys, assignment] : assignments) {
    in_use.insert(assignment.detector);
  }
  if (in_use.size() < networks.size()) {
    return nullptr;
  }
  engines->assignments = std::make_shared<const pipeline::Assignments>(std::move(assignments));
  prepare_for(*engines, sources, sizes);
  return engines;
}

void announce(const Engines& engines, const config::Config& config, const Engines* before) {
  bool any = false;
  for (const std::shared_ptr<const CompiledNetwork>& network : engines.networks) {
    if (before == nullptr || std::ranges::count(before->networks, network) == 0) {
      any = true;
      for (const pipeline::Resources& resources : network->devices) {
        log::info("running {} on {}", resources.model->name, pipeline::device_name(resources));
      }
    }
  }
  if (any && !engines.devices.front().device &&
      config.pipeline.transfer != gpu::TransferOptions{}) {
    log::warning("the transfer settings have no effect: on the CPU, no frame crosses a bus");
  }
}

}  // namespace saccade::service
