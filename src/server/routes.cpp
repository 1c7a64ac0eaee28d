#include "server/routes.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "base/percent_encoding.h"
#include "base/shutdown.h"
#include "base/text.h"
#include "base/unicode.h"
#include "server/api_json.h"
#include "server/guard.h"
#include "server/metrics.h"
#include "server/source_body.h"

namespace saccade::server {
namespace {

constexpr std::string_view openapi_text =
#include "openapi_text.inc"
    ;

constexpr std::string_view source_prefix = "/api/v1/sources/";

enum class Path {
  healthz,
  readyz,
  metrics,
  status,
  sources,
  source,
  events,
  recent,
  session,
  openapi
};

struct Route {
  Path path;
  std::string_view text;
  std::string_view methods;
  std::string_view parameters{};
};

constexpr std::array routes{
    Route{Path::healthz, "/healthz", "GET, HEAD"},
    Route{Path::readyz, "/readyz", "GET, HEAD"},
    Route{Path::metrics, "/metrics", "GET, HEAD"},
    Route{Path::status, "/api/v1/status", "GET, HEAD"},
    Route{Path::sources, "/api/v1/sources", "GET, HEAD, POST"},
    Route{Path::sources, source_prefix, "GET, HEAD, POST"},
    Route{Path::source, source_prefix, "GET, HEAD, PUT, PATCH, DELETE"},
    Route{Path::events, "/api/v1/events", "GET, HEAD", "types, source, last_event_id"},
    Route{Path::recent, "/api/v1/events/recent", "GET, HEAD", "types, source, limit"},
    Route{Path::session, "/api/v1/session", "POST, DELETE"},
    Route{Path::openapi, "/api/v1/openapi.yaml", "GET, HEAD"},
};

// Null for the page's paths, and those that are nobody's.
const Route* find_route(const Request& request) {
  const auto* found = std::ranges::find_if(routes, [&](const Route& route) {
    return route.path == Path::source ? request.path.starts_with(route.text)
                                      : request.path == route.text;
  });
  return found == routes.end() ? nullptr : found;
}

Response refuse_method(const Route& route) {
  Response response = error_response(405, fmt::format("this path takes {}", route.methods));
  response.headers.emplace_back("Allow", route.methods);
  return response;
}

bool is_for_api(const Request& request) {
  return request.path.starts_with("/api/");
}

std::string name_in(const Request& request) {
  const std::string_view name = std::string_view(request.path).substr(source_prefix.size());
  if (!is_utf8(name)) {
    throw HttpError(400, "a source's name must be UTF-8");
  }
  return public_name(name);
}

std::size_t read_limit(const Request& request) {
  constexpr std::size_t most = 2 * EventHub::history_limit;
  const std::string text = request.parameter("limit").value_or("100");
  const char* end = text.data() + text.size();
  std::size_t limit = 0;
  if (std::from_chars(text.data(), end, limit).ptr != end || limit < 1 || limit > most) {
    throw HttpError(400, fmt::format("limit: expected a whole number from 1 to {}", most));
  }
  return limit;
}

Response change_session(const Request& request, const config::HttpOptions& options,
                        const Secret& token) {
  Response response{.status = 204};
  if (request.method == "DELETE") {
    response.headers.emplace_back("Set-Cookie", ended_session_cookie(request));
  } else if (bears_token(request, token)) {
    response.headers.emplace_back("Set-Cookie",
                                  session_cookie(request, token, WallTime::clock::now()));
  } else if (needs_token(request, options)) {
    // A cookie that could renew itself would never end.
    throw HttpError(401, "send the token in the header Authorization: Bearer");
  }
  return response;
}

}  // namespace

std::variant<Response, Workers> Routes::admit(const Request& request,
                                              const config::HttpOptions& options,
                                              const Secret& token) const {
  const Route* route = find_route(request);
  const auto is = [&](Path path) { return route != nullptr && route->path == path; };
  const bool is_health = is(Path::healthz) || is(Path::readyz);
  if (!is_health) {
    check_host(request, options);
    if (route == nullptr && !is_for_api(request) && request.method == "GET") {
      return Workers::reading;
    }
    check_origin(request);
    if (needs_token(request, options) && !(is(Path::metrics) && options.token.empty())) {
      check_token(request, token, WallTime::clock::now());
    }
  }
  if (route == nullptr) {
    return Workers::page;
  }
  if (!is_listed(request.method, route->methods)) {
    return refuse_method(*route);
  }
  check_parameters(request, route->parameters);
  if (is_health) {
    return health(is(Path::readyz));
  }
  if (request.method == "GET" || route->path == Path::session) {
    return Workers::reading;
  }
  if (request.method != "DELETE") {
    check_json_type(request);
  }
  return Workers::changing;
}

Response Routes::handle(const Request& request, const config::HttpOptions& options,
                        const Secret& token) const {
  const Route* route = find_route(request);
  if (route == nullptr) {
    return ask_page(request);
  }
  const bool reads = request.method == "GET";
  switch (route->path) {
    case Path::healthz:
    case Path::readyz:
      return health(route->path == Path::readyz);
    case Path::metrics:
      return metrics();
    case Path::status:
      return json_response(status_json(ready_service()->status(), needs_token(request, options)));
    case Path::sources:
      return reads ? list_sources() : change_source(request);
    case Path::source:
      return reads ? show_source(*ready_service(), name_in(request)) : change_source(request);
    case Path::events:
      return stream_events(request);
    case Path::recent:
      return json_response(events_.recent(read_filter(request), read_limit(request)));
    case Path::session:
      return change_session(request, options, token);
    case Path::openapi:
      break;
  }
  return {.content_type = "application/yaml", .body = std::string(openapi_text)};
}

std::shared_ptr<service::Service> Routes::ready_service() const {
  std::shared_ptr<service::Service> service = host_.service();
  if (!service) {
    throw HttpError(503, "not ready: the model is loading, or the run is ending");
  }
  return service;
}

Response Routes::health(bool needs_service) const {
  const std::shared_ptr<service::Service> service =
      needs_service ? ready_service() : host_.service();
  if (const std::optional<std::string> fault = service ? service->fatal_fault() : std::nullopt) {
    return error_response(503, *fault);
  }
  if (needs_service && shutting_down()) {
    return error_response(503, "not ready: the run is ending");
  }
  return json_response(R"({"status":"ok"})");
}

Response Routes::metrics() const {
  std::optional<service::Status> status;
  std::vector<SourceView> sources;
  std::vector<sink::StrandedSpool> stranded;
  bool ready = false;
  if (const std::shared_ptr<service::Service> service = host_.service()) {
    status = service->status();
    sources = view_sources(service->sources(), added_.snapshot());
    stranded = service->stranded_spools();
    ready = !service->fatal_fault() && !shutting_down();
  }
  return {.content_type = "text/plain; version=0.0.4; charset=utf-8",
          .body = metrics_text(status, sources, stranded, ready, traffic_)};
}

Response Routes::list_sources() const {
  return json_response(sources_json(view_sources(ready_service()->sources(), added_.snapshot())));
}

Response Routes::show_source(const service::Service& service, const std::string& name) const {
  const AddedSources::Snapshot snapshot = added_.snapshot(name);
  for (const SourceView& source : view_sources(service.sources(name), snapshot)) {
    if (source.status.options.name == name) {
      return json_response(source_json(source));
    }
  }
  throw HttpError(404, snapshot.configured->contains(name)
                           ? name + " is too far from its turn in this run to have a status"
                           : "there is no source named " + name);
}

Response Routes::change_source(const Request& request) const {
  const std::shared_ptr<service::Service> service = ready_service();
  const AddedSources::Apply apply =
      std::bind_front(&service::Service::change_added_sources, service);
  std::string name = request.method == "POST" ? added_.add(request.body, apply) : name_in(request);
  if (request.method == "DELETE") {
    added_.remove(name, apply);
    return {.status = 204};
  }
  if (request.method == "PATCH") {
    added_.patch(name, request.body, apply);
  }
  const bool is_new =
      request.method == "PUT" ? added_.put(name, request.body, apply) : request.method == "POST";
  Response response = show_source(*service, name);
  if (is_new) {
    response.status = 201;
    response.headers.emplace_back("Location", std::string(source_prefix) + percent_encoded(name));
  }
  return response;
}

Response Routes::stream_events(const Request& request) const {
  std::string last_id(request.header("last-event-id"));
  if (last_id.empty()) {
    last_id = request.parameter("last_event_id").value_or("");
  }
  return {.content_type = "text/event-stream",
          .stream = events_.subscribe(read_filter(request), last_id)};
}

Response Routes::ask_page(const Request& request) const {
  std::optional<Response> response;
  if (page_ != nullptr && is_for_api(request)) {
    response = page_->handle(request);
  } else if (page_ != nullptr && request.method == "GET") {
    response = page_->handle_public(request);
  }
  if (!response) {
    throw HttpError(404, "nothing is at this path for this method; see /api/v1/openapi.yaml");
  }
  return std::move(*response);
}

}  // namespace saccade::server
