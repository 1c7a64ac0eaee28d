#include "service/service.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/timing/phase.h"

namespace saccade::service {

Service::Service(ServiceOptions options)
    : daemon_(options.keep_running || options.expects_cameras || has_cameras(options.config)),
      state_folder_(std::move(options.state_folder)),
      recorder_(options.recorder ? options.recorder : std::make_shared<Recorder>()),
      config_(std::make_shared<const config::Config>(std::move(options.config))),
      engines_(load({.config = *config_, .sources = config_->sources})),
      run_(pipeline::describe_run(engines_->devices.front())) {
  announce(*engines_, *config_, nullptr);
  classifiers_ = load_classifiers(*config_, *engines_, {});
  run_.classifiers = classifiers_.hashes();
  run_.has_speeds = config::has_ground(*config_);
  log_phase("the engines are ready");
  if (options.before_outputs) {
    options.before_outputs(engines_->devices.front(), outputs_);
  }
  saved_rules_ = std::move(options.saved_rules);
  Sources sources = with_saved_rules(config_->sources, *config_, engines_);
  open_outputs(options, sources);
  std::erase_if(sources, [&](const auto& source) { return finished_.contains(source.name); });
  pipeline::PipelineSetup setup = engines_->plan_pipeline();
  setup.run_id = run_.id;
  setup.classifiers = classifiers_.setups;
  wanted_ = WantedSources(config_->sources, {});
  pipeline_.emplace(sources, std::move(setup), outputs_, recorder_.get());
  log_phase("the sources have started");
  if (options.keep_running) {
    pipeline_->keep_running();
  }
  monitor_.emplace(*pipeline_, [this] { return engines(); });
  showing_cameras_.emplace(SinkSet::camera_interval, [this] { sinks_.show_cameras(*pipeline_); });
}

Service::~Service() {
  finish();
}

std::shared_ptr<const config::Config> Service::config() const {
  const std::lock_guard lock(mutex_);
  return config_;
}

std::shared_ptr<const Engines> Service::engines() const {
  const std::lock_guard lock(mutex_);
  return engines_;
}

std::shared_ptr<const pipeline::Resources> Service::resources() const {
  const std::shared_ptr<const Engines> current = engines();
  return {current, &current->devices.front()};
}

bool Service::wait_for(std::chrono::milliseconds timeout) {
  return pipeline_->wait_for(timeout);
}

void Service::stop() {
  pipeline_->stop();
}

bool Service::finish() {
  const std::lock_guard changing(change_mutex_);
  if (!std::exchange(has_finished_, true)) {
    pipeline_->finish();
    outputs_.close();
  }
  const pipeline::Statistics statistics = pipeline_->statistics();
  // A source that has since been removed or mended no longer counts. Only the latest are listed.
  const bool source_failed =
      statistics.delivered.failed > 0 &&
      (!sources_changed_ || std::ranges::count(pipeline_->sources(), result::SourceState::failed,
                                               &pipeline::SourceStatus::state) > 0);
  return !source_failed && !statistics.engine_failed && outputs_.failures() == 0;
}

void Service::refuse_if_finished() const {
  if (has_finished_) {
    throw UsageError("the run has ended");
  }
}

std::shared_ptr<const Engines> Service::load(EngineRequest request) const {
  check_camera_count(request.sources);
  request.recorder = recorder_;
  request.open_ended = daemon_;
  if (request.earlier != nullptr) {
    for (const pipeline::SourceStatus& status : pipeline_->sources()) {
      if (status.is_camera && status.width > 0) {
        request.running_sizes[status.options.url] = model::InputSize{status.width, status.height};
      }
    }
  }
  return std::make_shared<const Engines>(load_engines(request));
}

Service::Sources Service::merge(const config::Config& config, const Sources& added) const {
  Sources sources;
  std::set<std::string_view> names;
  for (const Sources* list : {&config.sources, &added}) {
    for (const pipeline::SourceOptions& source : *list) {
      if (names.insert(source.name).second && !finished_.contains(source.name)) {
        sources.push_back(source);
      }
    }
  }
  return sources;
}

}  // namespace saccade::service
