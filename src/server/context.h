#pragma once

#include <filesystem>
#include <memory>

#include "config/config.h"
#include "server/http/http.h"

namespace saccade::service {
class Service;
}

namespace saccade::sink {
class History;
}

namespace saccade::server {

class AddedSources;
class EventHub;
class RuleStore;
struct Traffic;

namespace page {
class ViewerSink;
}

// What changes while the server listens. Safe on any thread.
class Host {
 public:
  virtual ~Host() = default;

  // Null while the model loads, and once the run is ending. Never keep it: the end of the run waits
  // for every copy to go.
  virtual std::shared_ptr<service::Service> service() const = 0;

  virtual std::shared_ptr<const config::Config> config() const = 0;
};

// What a route's handler is given beside its request. All of it is safe on any thread.
struct Context {
  const Host& host;
  const std::filesystem::path& state_folder;
  AddedSources& added;
  RuleStore& rules;
  EventHub& events;
  sink::History& history;
  page::ViewerSink& viewers;
  const Traffic& traffic;
  config::HttpOptions options;  // Those that the connection came in under.
  Secret token;                 // The config's, or else the one that the daemon keeps.

  std::shared_ptr<service::Service> ready_service() const {
    std::shared_ptr<service::Service> service = host.service();
    if (!service) {
      throw HttpError(503, "not ready: the model is loading, or the run is ending");
    }
    return service;
  }
};

}  // namespace saccade::server
