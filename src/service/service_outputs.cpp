// How a Service opens its sinks, and keeps them in step with its config and sources.

#include <algorithm>

#include "base/error.h"
#include "service/resuming.h"
#include "service/service.h"

namespace saccade::service {

void Service::open_outputs(const ServiceOptions& options, const Sources& sources) {
  origins_ = daemon_ && !options.resume
                 ? nullptr
                 : find_origins(*config_, engines_.get(), run_, classifiers_.appearance_hash());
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
  if (wants_evidence(sources)) {
    sinks_.keep_evidence(outputs_, config_->evidence, state_folder_);
  }
}

void Service::add_sinks(const std::vector<std::shared_ptr<sink::Sink>>& sinks) {
  const std::lock_guard changing(change_mutex_);
  refuse_if_finished();
  pipeline_->change_outputs([&](sink::Outputs& outputs) {
    for (const std::shared_ptr<sink::Sink>& sink : sinks) {
      outputs.add(sink);
    }
  });
}

void Service::prepare_for(const Sources& sources, std::span<const sink::SinkOptions> sinks) {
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

void Service::change_sinks(const config::Config& after, const Sources& sources,
                           const result::ModelInfo& model, const Classifiers& classifiers) {
  const sink::RunInfo run{run_.id,      model.name,           model.sha256,
                          model.labels, classifiers.hashes(), config::has_ground(after)};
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

}  // namespace saccade::service
