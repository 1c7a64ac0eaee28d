#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "config/config.h"
#include "service/saved_rules.h"
#include "sink/sink.h"

namespace saccade::service {
class Service;
}

namespace saccade::server {

// Health, metrics, the API and the web page.
class Server {
 public:
  virtual ~Server() = default;

  // For ServiceOptions::sinks.
  virtual std::vector<std::shared_ptr<sink::Sink>> sinks() = 0;

  // For ServiceOptions::saved_rules.
  virtual service::SavedRulesByName saved_rules() const = 0;

  // Until this, the server is healthy but not ready. Starts the sources that the API added in
  // earlier runs. The service must stay until detach().
  virtual void attach(service::Service& service) = 0;

  // A reload in two steps. The first throws when the config cannot be served, and changes nothing.
  // The second follows Service::reload, and moves, opens or closes the listener as needed.
  virtual void check(const config::Config& config) = 0;
  virtual void reconfigure(const config::Config& config) = 0;

  // No longer ready, and no longer uses the service once this returns.
  virtual void detach() = 0;

  // Whether the API has sources of its own, so that the run is more than its config.
  virtual bool has_added_sources() const = 0;
};

// Listens at once, unless `http` is off; `automatic` counts as on, but a port that is taken is then
// only a warning. A trial on files stores no history, which would add to the cameras' counts,
// unless sources that the API added run beside them. Throws UsageError.
std::unique_ptr<Server> make_server(const config::Config& config,
                                    const std::filesystem::path& state_folder,
                                    bool is_trial = false);

}  // namespace saccade::server
