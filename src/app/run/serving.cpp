#include "app/run/serving.h"

#include <utility>

#include "base/storage/state_folder.h"

namespace saccade::app {

Serving::Serving(const RunPlan& plan, std::filesystem::path state_folder)
    : state_folder_(std::move(state_folder)) {
  // What is there is private, even if this run adds nothing to it.
  close_state_folder(state_folder_);
  server_ = make_server(plan);
}

// For cameras it is made even when `http` is off, because the API's stored sources need it.
std::unique_ptr<server::Server> Serving::make_server(const RunPlan& plan) const {
  if (!plan.serves_http && !plan.has_cameras) {
    return nullptr;
  }
  return server::make_server(plan.config, state_folder_, plan.is_trial);
}

Serving::Attachment::Attachment(Serving& serving, service::Service& service) : serving_(serving) {
  if (serving_.server_) {
    serving_.server_->attach(service);
  }
}

Serving::Attachment::~Attachment() {
  const std::lock_guard lock(serving_.mutex_);
  serving_.detached_ = true;
  if (serving_.server_) {
    serving_.server_->detach();
  }
}

void Serving::reload(const RunPlan& plan, service::Service& service) {
  if (server_) {
    server_->check(plan.config);
    service.reload(plan.config);
    server_->reconfigure(plan.config);
    return;
  }
  std::unique_ptr<server::Server> server = make_server(plan);
  service.reload(plan.config);
  const std::lock_guard lock(mutex_);
  if (server && !detached_) {
    server_ = std::move(server);
    service.add_sinks(server_->sinks());
    server_->attach(service);
  }
}

}  // namespace saccade::app
