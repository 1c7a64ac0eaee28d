#include "service/service.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "service/classifiers.h"
#include "service/engines.h"
#include "service/monitor.h"
#include "service/resuming.h"
#include "service/sink_set.h"
#include "service/source_checks.h"
#include "sink/remote/stranded_spools.h"

namespace saccade::service {
namespace {

using pipeline::SourceOptions;
using Sources = std::vector<SourceOptions>;

std::vector<pipeline::Lineup> lineups_of(const pipeline::PipelineSetup& setup) {
  std::vector<pipeline::Lineup> lineups;
  std::ranges::transform(setup.stations, std::back_inserter(lineups),
                         &pipeline::StationSetup::lineup);
  return lineups;
}

}  // namespace

class Service::State {
 public:
  explicit State(ServiceOptions options)
      : daemon_(options.keep_running || options.expects_cameras || has_cameras(options.config)),
        state_folder_(std::move(options.state_folder)),
        recorder_(options.recorder ? options.recorder : std::make_shared<Recorder>()),
        config_(std::make_shared<const config::Config>(std::move(options.config))),
        engines_(load({.config = *config_, .sources = config_->sources})),
        run_(pipeline::describe_run(engines_->devices.front())) {
    announce(*engines_, *config_, nullptr);
    classifiers_ = load_classifiers(*config_, *engines_, {});
    run_.classifiers = classifiers_.hashes();
    if (options.before_outputs) {
      options.before_outputs(engines_->devices.front(), outputs_);
    }
    open_outputs(options);
    pipeline::PipelineSetup setup = engines_->plan_pipeline();
    setup.run_id = run_.id;
    setup.classifiers = classifiers_.setups;
    wanted_ = WantedSources(config_->sources, {});
    pipeline_.emplace(merge(*config_, {}), std::move(setup), outputs_, recorder_.get());
    if (options.keep_running) {
      pipeline_->keep_running();
    }
    monitor_.emplace(*pipeline_, [this] { return engines(); });
  }

  pipeline::Pipeline& pipeline() { return *pipeline_; }

  std::shared_ptr<const config::Config> config() const {
    const std::lock_guard lock(mutex_);
    return config_;
  }

  std::shared_ptr<const Engines> engines() const {
    const std::lock_guard lock(mutex_);
    return engines_;
  }

  void reload(config::Config wanted) {
    const std::lock_guard reloading(reload_mutex_);
    const auto after = std::make_shared<const config::Config>(std::move(wanted));
    const Renewal renewal = renewal_for(*config(), *after);
    std::unique_lock changing(change_mutex_);
    const Sources added_before = wanted_.added();
    changing.unlock();
    Sources added = unshadowed(added_before, *after);
    std::shared_ptr<const Engines> engines = load({.config = *after,
                                                   .sources = after->sources,
                                                   .if_they_fit = &added,
                                                   .earlier = this->engines().get(),
                                                   .renewal = renewal,
                                                   .rereads = true});
    Classifiers classifiers = load_classifiers(*after, *engines, classifiers_);

    changing.lock();
    refuse_if_finished();
    if (const Sources added_now = wanted_.added(); added_now != added_before) {
      added = unshadowed(added_now, *after);
      engines = load({.config = *after,
                      .sources = after->sources,
                      .if_they_fit = &added,
                      .earlier = engines.get()});
    }
    const Sources sources = merge(*after, added);
    check_camera_count(sources);
    change_sinks(*after, sources, engines->model(), classifiers);
    // Nothing from here on can be refused.
    pipeline_->set_classifiers(classifiers.setups);
    classifiers_ = std::move(classifiers);
    prepare_for(sources, after->sinks);
    const bool with_cameras = has_cameras(*config()) || has_cameras(*after);
    if ((with_cameras && config()->sources != after->sources) ||
        added.size() < wanted_.added_count()) {
      pipeline_->keep_running();
    }
    renew(*engines, renewal, sources);
    pipeline_->retry_failed();
    sources_changed_ = true;
    wanted_ = WantedSources(after->sources, added);
    publish(after, std::move(engines));
    const std::lock_guard lock(mutex_);
    ++reloads_;
  }

  void set_added_sources(const Sources& added) {
    const std::lock_guard changing(change_mutex_);
    refuse_if_finished();
    const Sources sources = merge(*config(), added);
    switch_sources(load_for(sources), added, added.size(),
                   [&] { return pipeline_->set_sources(sources); });
    wanted_ = WantedSources(config()->sources, added);
  }

  void change_added_sources(SourceChange change) {
    const std::lock_guard changing(change_mutex_);
    refuse_if_finished();
    change = wanted_.trimmed(std::move(change));
    const WantedSources::Effect effect = wanted_.effect_of(change);
    check_camera_count(effect.cameras);
    std::shared_ptr<const Engines> engines =
        adjust_engines(this->engines(), *config(), change.put, effect.unused_models);
    if (!engines) {
      engines = load_for(merge(*config(), wanted_.added(change)));
    }
    switch_sources(std::move(engines), change.put, effect.added,
                   [&] { return pipeline_->change_sources(change.gone, change.put); });
    wanted_.apply(change);
  }

  void add_sinks(const std::vector<std::shared_ptr<sink::Sink>>& sinks) {
    const std::lock_guard changing(change_mutex_);
    refuse_if_finished();
    pipeline_->change_outputs([&](sink::Outputs& outputs) {
      for (const std::shared_ptr<sink::Sink>& sink : sinks) {
        outputs.add(sink);
      }
    });
  }

  std::vector<pipeline::SourceStatus> sources(const std::optional<std::string>& name) const {
    std::vector<pipeline::SourceStatus> statuses = pipeline_->sources(name);
    const std::shared_ptr<const Engines> current = engines();
    for (pipeline::SourceStatus& status : statuses) {
      status.model = current->model_of(status.options);
    }
    return statuses;
  }

  Status status() const {
    const Monitor::Findings findings = monitor_->findings();
    Status status{.statistics = pipeline_->statistics(),
                  .stages = recorder_->totals(),
                  .sinks = sinks_.statuses(),
                  .verdict = findings.verdict};
    const std::lock_guard lock(mutex_);
    status.run = run_;
    status.reloads = reloads_;
    for (const std::shared_ptr<const Network>& network : engines_->networks) {
      status.models.push_back(network->devices.front().model);
    }
    for (const pipeline::Resources& resources : engines_->devices) {
      const std::size_t index = status.devices.size();
      status.devices.push_back(
          {.name = pipeline::device_name(resources),
           .total_memory = resources.device ? resources.device->total_memory : 0,
           .free_memory = index < findings.free_memory.size() ? findings.free_memory[index] : 0,
           .host_pool = resources.host_pool->usage(),
           .device_pool =
               resources.device_pool ? resources.device_pool->usage() : gpu::PoolUsage{}});
    }
    return status;
  }

  std::vector<sink::StrandedSpool> stranded_spools() {
    return stranded_.look(config()->sinks, state_folder_);
  }

  std::optional<std::string> fatal_fault() const {
    if (std::optional<std::string> fault = pipeline_->engine_fault()) {
      return fault;
    }
    const double timeout = engines()->turn_timeout(config()->pipeline.lane_timeout);
    if (pipeline_->longest_turn() > std::chrono::duration<double>(timeout)) {
      return fmt::format("a lane hangs: its batch has taken over {:g} s (pipeline.lane_timeout)",
                         timeout);
    }
    // A run of files alone waits for its outputs, and a reload for a sink to close.
    constexpr double least_patience = 30;
    const double patience = std::max(config()->pipeline.lane_timeout, least_patience);
    if (daemon_ && pipeline_->longest_delivery() > std::chrono::duration<double>(patience)) {
      return fmt::format("delivery hangs: no result has got past the outputs for {} s", patience);
    }
    return monitor_->findings().fault;
  }

  bool finish() {
    const std::lock_guard changing(change_mutex_);
    if (!std::exchange(has_finished_, true)) {
      pipeline_->finish();
      outputs_.close();
    }
    const pipeline::Statistics statistics = pipeline_->statistics();
    // A source that has since been removed or mended no longer counts. Only the latest are listed.
    const bool source_failed =
        statistics.delivered.failed > 0 &&
        (!sources_changed_ || std::ranges::count(pipeline_->sources(), sink::SourceState::failed,
                                                 &pipeline::SourceStatus::state) > 0);
    return !source_failed && !statistics.engine_failed && outputs_.failures() == 0;
  }

 private:
  std::shared_ptr<const Engines> load(EngineRequest request) const {
    check_camera_count(request.sources);
    request.recorder = recorder_;
    request.open_ended = daemon_;
    return std::make_shared<const Engines>(load_engines(request));
  }

  std::shared_ptr<const Engines> load_for(const Sources& sources) const {
    return load({.config = *config(), .sources = sources, .earlier = engines().get()});
  }

  // Gets the outputs ready for the sources that come, and moves to the engines while `change` tells
  // the pipeline of the sources. That gives whether any has changed.
  void switch_sources(std::shared_ptr<const Engines> engines, const Sources& coming,
                      std::size_t added_count, const std::function<bool()>& change) {
    const std::shared_ptr<const config::Config> current = config();
    if (!sinks_.keeps_evidence() && wants_evidence(coming)) {
      pipeline_->change_outputs([&](sink::Outputs& outputs) {
        sinks_.keep_evidence(outputs, current->evidence, state_folder_);
      });
    }
    prepare_for(coming, current->sinks);
    if (added_count < wanted_.added_count()) {
      pipeline_->keep_running();
    }
    pipeline_->swap_lineups(lineups_of(engines->plan_pipeline()),
                            [&] { sources_changed_ = change() || sources_changed_; });
    publish(current, std::move(engines));
  }

  void open_outputs(const ServiceOptions& options) {
    origins_ = daemon_ && !options.resume ? nullptr : find_origins(*config_, engines_.get(), run_);
    const sink::SinkContext context{run_, state_folder_, daemon_, options.resume, origins_};
    if (options.resume) {
      finished_ = resume(*config_, *engines_, context, sinks_, outputs_);
    }
    sinks_.open(outputs_, config_->sinks, context);
    for (const std::shared_ptr<sink::Sink>& sink : options.sinks) {
      outputs_.add(sink);
    }
    sink::warn_of_stranded_spools(config_->sinks, state_folder_);
    if (!outputs_.any_alive()) {
      throw Error("no output could be opened");
    }
    if (wants_evidence(config_->sources)) {
      sinks_.keep_evidence(outputs_, config_->evidence, state_folder_);
    }
  }

  Sources merge(const config::Config& config, const Sources& added) const {
    Sources sources;
    std::set<std::string_view> names;
    for (const Sources* list : {&config.sources, &added}) {
      for (const SourceOptions& source : *list) {
        if (names.insert(source.name).second && !finished_.contains(source.name)) {
          sources.push_back(source);
        }
      }
    }
    return sources;
  }

  // The sinks of a run of files make their sources wait, which a camera cannot.
  void prepare_for(const Sources& sources, std::span<const sink::SinkOptions> sinks) {
    if (daemon_ || std::ranges::none_of(sources, is_camera)) {
      return;
    }
    daemon_ = true;
    pipeline_->change_outputs([&](sink::Outputs& outputs) {
      const sink::SinkContext context{run_, state_folder_, true};
      sinks_.change(outputs, {}, context);
      sinks_.open(outputs, sinks, context);
    });
  }

  void change_sinks(const config::Config& after, const Sources& sources, const sink::Model& model,
                    const Classifiers& classifiers) {
    const sink::RunInfo run{run_.id, model.name, model.sha256, model.labels, classifiers.hashes()};
    const bool new_model = model.name != run_.model_name || model.sha256 != run_.model_sha256;
    pipeline_->change_outputs([&](sink::Outputs& outputs) {
      // As a daemon's, so that a file that has records is added to.
      sinks_.change(outputs, after.sinks,
                    {run, state_folder_, true, false, daemon_ ? nullptr : origins_});
      if (sinks_.keeps_evidence() || wants_evidence(sources)) {
        sinks_.keep_evidence(outputs, after.evidence, state_folder_);
      }
      if (new_model) {
        outputs.change_model(model);
      }
    });
    sink::warn_of_stranded_spools(after.sinks, state_folder_);
  }

  void renew(const Engines& engines, Renewal renewal, const Sources& sources) {
    pipeline::PipelineSetup setup = engines.plan_pipeline();
    if (renewal == Renewal::decoders_too) {
      pipeline_->configure(setup.settings, std::move(setup.stations));
      pipeline_->set_sources(sources);
      return;
    }
    pipeline_->swap_lineups(lineups_of(setup), [&] {
      pipeline_->configure(setup.settings);
      pipeline_->set_sources(sources);
    });
  }

  void publish(std::shared_ptr<const config::Config> config,
               std::shared_ptr<const Engines> engines) {
    const bool same_networks = engines->networks == this->engines()->networks;
    announce(*engines, *config, this->engines().get());
    std::unique_lock lock(mutex_);
    config_.swap(config);
    engines_.swap(engines);
    const sink::Model& model = engines_->model();
    run_ = {run_.id, model.name, model.sha256, model.labels, classifiers_.hashes()};
    // Freeing an engine takes long.
    lock.unlock();
    engines.reset();
    if (!same_networks) {
      return_free_memory();
    }
  }

  void refuse_if_finished() const {
    if (has_finished_) {
      throw UsageError("the run has ended");
    }
  }

  std::atomic<bool> daemon_;
  const std::filesystem::path state_folder_;
  const std::shared_ptr<Recorder> recorder_;
  std::set<std::string> finished_;  // By the run that this one resumes.
  std::shared_ptr<sink::Origins> origins_;

  std::mutex reload_mutex_;  // Held for a whole reload, which may compile a model.
  std::mutex change_mutex_;  // Held while sources or sinks change.
  Classifiers classifiers_;  // Changed under both.
  WantedSources wanted_;
  bool sources_changed_ = false;
  bool has_finished_ = false;

  mutable std::mutex mutex_;  // Held only for a moment.
  std::shared_ptr<const config::Config> config_;
  std::shared_ptr<const Engines> engines_;
  sink::RunInfo run_;
  std::int64_t reloads_ = 0;

  sink::StrandedSpoolWatch stranded_;
  SinkSet sinks_;
  sink::Outputs outputs_;
  std::optional<pipeline::Pipeline> pipeline_;
  std::optional<Monitor> monitor_;
};

Service::Service(ServiceOptions options) : state_(std::make_unique<State>(std::move(options))) {}

Service::~Service() {
  finish();
}

std::shared_ptr<const config::Config> Service::config() const {
  return state_->config();
}

void Service::reload(config::Config config) {
  state_->reload(std::move(config));
}

void Service::set_added_sources(const std::vector<SourceOptions>& sources) {
  state_->set_added_sources(sources);
}

void Service::change_added_sources(SourceChange change) {
  state_->change_added_sources(std::move(change));
}

void Service::add_sinks(const std::vector<std::shared_ptr<sink::Sink>>& sinks) {
  state_->add_sinks(sinks);
}

std::vector<pipeline::SourceStatus> Service::sources(const std::optional<std::string>& name) const {
  return state_->sources(name);
}

Status Service::status() const {
  return state_->status();
}

std::vector<sink::StrandedSpool> Service::stranded_spools() const {
  return state_->stranded_spools();
}

std::optional<std::string> Service::fatal_fault() const {
  return state_->fatal_fault();
}

bool Service::wait_for(std::chrono::milliseconds timeout) {
  return state_->pipeline().wait_for(timeout);
}

void Service::stop() {
  state_->pipeline().stop();
}

bool Service::finish() {
  return state_->finish();
}

std::shared_ptr<const pipeline::Resources> Service::resources() const {
  const std::shared_ptr<const Engines> engines = state_->engines();
  return {engines, &engines->devices.front()};
}

}  // namespace saccade::service
