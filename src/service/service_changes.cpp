// How a running Service takes a new config, and sources that come and go.

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/host_memory.h"
#include "base/log.h"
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
  const Sources sources = with_saved_rules(merge(*after, added), *after, engines);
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
  Sources sources = merge(*config(), added);
  std::shared_ptr<const Engines> engines = load_for(sources);
  sources = with_saved_rules(std::move(sources), *config(), engines);
  const Sources coming = with_saved_rules(added, *config(), engines);
  switch_sources(std::move(engines), coming, added.size(),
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
  const Sources coming = with_saved_rules(change.put, *config(), engines);
  switch_sources(std::move(engines), coming, effect.added,
                 [&] { return pipeline_->change_sources(change.gone, coming); });
  wanted_.apply(change);
}

void Service::set_saved_rules(const std::string& name, const std::optional<SavedRules>& saved) {
  const std::lock_guard changing(change_mutex_);
  refuse_if_finished();
  const auto before = saved_rules_.find(name);
  if (before == saved_rules_.end() ? !saved : before->second == saved) {
    return;
  }
  const std::shared_ptr<const config::Config> current = config();
  const auto configured = std::ranges::find(current->sources, name, &pipeline::SourceOptions::name);
  const pipeline::SourceOptions* own =
      configured != current->sources.end() ? &*configured : wanted_.find_added(name);
  if (own != nullptr && !finished_.contains(name)) {
    Sources edited{*own};
    if (saved && saved->replaces(own->rules)) {
      edited.front().rules = saved->over(own->rules);
    }
    std::ignore = adjust_engines(engines(), *current, edited, {});
    switch_sources(engines(), edited, wanted_.added_count(),
                   [&] { return pipeline_->change_sources({}, edited); });
  }
  if (saved) {
    saved_rules_[name] = *saved;
  } else {
    saved_rules_.erase(name);
  }
}

Service::Sources Service::with_saved_rules(Sources sources, const config::Config& config,
                                           const std::shared_ptr<const Engines>& engines) const {
  for (pipeline::SourceOptions& source : sources) {
    const Shared<result::RuleOptions> own = source.rules;
    if (!apply_saved_rules(saved_rules_, config.privacy, source)) {
      continue;
    }
    try {
      std::ignore = adjust_engines(engines, config, {&source, 1}, {});
    } catch (const UsageError& error) {
      log::error("{}. So its own rules run, and not those that were saved for it", error.what());
      source.rules = own;
    }
  }
  return sources;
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
