// How a running Service takes a new config, and sources that come and go.

#include <algorithm>
#include <utility>

#include "service/service.h"

namespace saccade::service {
namespace {

std::vector<pipeline::ModelRouting> routings_of(const pipeline::PipelineSetup& setup) {
  std::vector<pipeline::ModelRouting> routings;
  std::ranges::transform(setup.contexts, std::back_inserter(routings),
                         &pipeline::DeviceSetup::routing);
  return routings;
}

}  // namespace

void Service::reload(config::Config wanted) {
  const std::lock_guard reloading(reload_mutex_);
  const auto after = std::make_shared<const config::Config>(std::move(wanted));
  const ReloadScope scope = reload_scope_for(*config(), *after);
  std::unique_lock changing(change_mutex_);
  const Sources added_before = wanted_.added();
  changing.unlock();
  Sources added = unshadowed(added_before, *after);
  std::shared_ptr<const Engines> engines = load({.config = *after,
                                                 .sources = after->sources,
                                                 .if_they_fit = &added,
                                                 .earlier = this->engines().get(),
                                                 .scope = scope,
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
  renew(*engines, scope, sources);
  pipeline_->retry_failed();
  sources_changed_ = true;
  wanted_ = WantedSources(after->sources, added);
  publish(after, std::move(engines));
  const std::lock_guard lock(mutex_);
  ++reloads_;
}

void Service::set_added_sources(const Sources& added) {
  const std::lock_guard changing(change_mutex_);
  refuse_if_finished();
  const Sources sources = merge(*config(), added);
  switch_sources(load_for(sources), added, added.size(),
                 [&] { return pipeline_->set_sources(sources); });
  wanted_ = WantedSources(config()->sources, added);
}

void Service::change_added_sources(SourceChange change) {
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

std::shared_ptr<const Engines> Service::load_for(const Sources& sources) const {
  return load({.config = *config(), .sources = sources, .earlier = engines().get()});
}

void Service::switch_sources(std::shared_ptr<const Engines> engines, const Sources& coming,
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
  pipeline_->swap_routings(routings_of(engines->plan_pipeline()),
                           [&] { sources_changed_ = change() || sources_changed_; });
  publish(current, std::move(engines));
}

void Service::renew(const Engines& engines, ReloadScope scope, const Sources& sources) {
  pipeline::PipelineSetup setup = engines.plan_pipeline();
  if (scope == ReloadScope::decoders_too) {
    pipeline_->configure(setup.settings, std::move(setup.contexts));
    pipeline_->set_sources(sources);
    return;
  }
  pipeline_->swap_routings(routings_of(setup), [&] {
    pipeline_->configure(setup.settings);
    pipeline_->set_sources(sources);
  });
}

void Service::publish(std::shared_ptr<const config::Config> config,
                      std::shared_ptr<const Engines> engines) {
  const bool same_networks = engines->networks == this->engines()->networks;
  announce(*engines, *config, this->engines().get());
  std::unique_lock lock(mutex_);
  config_.swap(config);
  engines_.swap(engines);
  const result::ModelInfo& model = engines_->model();
  run_ = {run_.id,
          model.name,
          model.sha256,
          model.labels,
          classifiers_.hashes(),
          config::has_ground(*config_)};
  // Freeing an engine takes long.
  lock.unlock();
  engines.reset();
  if (!same_networks) {
    return_free_memory();
  }
}

}  // namespace saccade::service
