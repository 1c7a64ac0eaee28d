#pragma once

#include <variant>

#include "server/added_sources.h"
#include "server/event_hub.h"
#include "server/extension.h"
#include "server/listener.h"

namespace saccade::server {

// What each path does. Safe on any thread.
class Routes {
 public:
  // All must outlive it. The page may be null.
  Routes(const Host& host, AddedSources& added, EventHub& events, Extension* page,
         const Traffic& traffic)
      : host_(host), added_(added), events_(events), page_(page), traffic_(traffic) {}

  // As Handlers has them. The token is the config's, or else the one that the daemon keeps.
  std::variant<Response, Workers> admit(const Request& request, const config::HttpOptions& options,
                                        const Secret& token) const;
  Response handle(const Request& request, const config::HttpOptions& options,
                  const Secret& token) const;

 private:
  std::shared_ptr<service::Service> ready_service() const;
  Response health(bool needs_service) const;
  Response metrics() const;
  Response list_sources() const;
  Response show_source(const service::Service& service, const std::string& name) const;
  Response change_source(const Request& request) const;
  Response stream_events(const Request& request) const;
  Response ask_page(const Request& request) const;

  const Host& host_;
  AddedSources& added_;
  EventHub& events_;
  Extension* const page_;
  const Traffic& traffic_;
};

}  // namespace saccade::server
