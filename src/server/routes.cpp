#include "server/routes.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>

#include "base/text.h"
#include "base/threads/shutdown.h"
#include "server/api/api_json.h"
#include "server/api/event_hub.h"
#include "server/api/history_routes.h"
#include "server/api/metrics.h"
#include "server/http/guard.h"
#include "server/page/assets.h"
#include "server/page/page.h"
#include "server/source_routes.h"

namespace saccade::server {
namespace {

using service::Service;

constexpr std::string_view openapi_text =
#include "openapi_text.inc"
    ;

Response show_health(const Request& /*request*/, const Context& context) {
  const std::shared_ptr<Service> service = context.host.service();
  if (const std::optional<std::string> fault = service ? service->fatal_fault() : std::nullopt) {
    return error_response(503, *fault);
  }
  return json_response(R"({"status":"ok"})");
}

Response show_readiness(const Request& /*request*/, const Context& context) {
  if (const std::optional<std::string> fault = context.ready_service()->fatal_fault()) {
    return error_response(503, *fault);
  }
  if (shutting_down()) {
    return error_response(503, "not ready: the run is ending");
  }
  return json_response(R"({"status":"ok"})");
}

Response show_metrics(const Request& /*request*/, const Context& context) {
  std::optional<service::Status> status;
  std::vector<SourceView> sources;
  std::vector<sink::StrandedSpool> stranded;
  bool ready = false;
  if (const std::shared_ptr<Service> service = context.host.service()) {
    status = service->status();
    sources = view_sources(service->sources(), context.added.snapshot());
    stranded = service->stranded_spools();
    ready = !service->fatal_fault() && !shutting_down();
  }
  return {.content_type = "text/plain; version=0.0.4; charset=utf-8",
          .body = metrics_text(status, sources, stranded, context.history.status(), ready,
                               context.traffic)};
}

Response show_status(const Request& request, const Context& context) {
  return json_response(status_json(context.ready_service()->status(),
                                   needs_token(request, context.options),
                                   context.host.config()->http.max_sources == 0));
}

Response show_openapi(const Request& /*request*/, const Context& /*context*/) {
  return {.content_type = "application/yaml", .body = std::string(openapi_text)};
}

Response stream_events(const Request& request, const Context& context) {
  std::string last_id(request.header("last-event-id"));
  if (last_id.empty()) {
    last_id = request.parameter("last_event_id").value_or("");
  }
  return {.content_type = "text/event-stream",
          .stream = context.events.subscribe(read_filter(request), last_id)};
}

Response recent_events(const Request& request, const Context& context) {
  const int limit = request.number("limit", 100, 1, 2000);
  return json_response(context.events.recent(read_filter(request), limit));
}

// The cookie is for EventSource, <img> and <video>, which cannot send the token.
Response sign_in(const Request& request, const Context& context) {
  if (bears_token(request, context.token)) {
    const std::string cookie = session_cookie(request, context.token, WallTime::clock::now());
    return {.status = 204, .headers = {{"Set-Cookie", cookie}}};
  }
  // A cookie that could renew itself would never end.
  if (needs_token(request, context.options)) {
    throw HttpError(401, "send the token in the header Authorization: Bearer");
  }
  return {.status = 204};
}

Response sign_out(const Request& request, const Context& /*context*/) {
  return {.status = 204, .headers = {{"Set-Cookie", ended_session_cookie(request)}}};
}

// Who may ask. Each level has the checks of those before it.
enum class Access {
  anyone,
  linked,   // Under one of our host names, though by a link from another origin.
  scraper,  // From our own origin, with `http.token` if that is set.
  user,     // Or else with the daemon's own token, for other users of the machine.
};

struct Route {
  std::string_view method;  // GET takes HEAD too.
  const char* path;         // With wildcards, as fnmatch() has them.
  Access access;
  std::string_view parameters;  // Those that its query may have.
  // It may wait for a second or two. What takes longer should reply with a Stream.
  Response (*handler)(const Request&, const Context&);
  std::optional<Workers> workers = Workers::reading;
};

// For a handler that never waits, and must answer while every worker is busy.
constexpr std::optional<Workers> network_thread;

// As a path, it stands for each of the page's own files.
constexpr const char* page_files = "";

// A source's name may hold slashes, and one that itself ends like this comes first.
constexpr const char* rules_path = "/api/v1/sources/*/rules";

using enum Access;

// Where two paths match, the earlier wins.
constexpr Route routes[] = {
    {"GET", "/healthz", anyone, "", show_health, network_thread},
    {"GET", "/readyz", anyone, "", show_readiness, network_thread},
    {"GET", "/metrics", scraper, "", show_metrics},
    {"GET", "/api/v1/status", user, "", show_status},
    {"GET", "/api/v1/sources", user, "", list_sources},
    {"POST", "/api/v1/sources", user, "", add_source, Workers::changing},
    {"GET", "/api/v1/sources/", user, "", list_sources},
    {"POST", "/api/v1/sources/", user, "", add_source, Workers::changing},
    {"GET", rules_path, user, "", show_rules},
    {"PUT", rules_path, user, "", put_rules, Workers::changing},
    {"DELETE", rules_path, user, "", delete_rules, Workers::changing},
    {"GET", "/api/v1/sources/*", user, "", show_source},
    {"PUT", "/api/v1/sources/*", user, "", put_source, Workers::changing},
    {"PATCH", "/api/v1/sources/*", user, "", patch_source, Workers::changing},
    {"DELETE", "/api/v1/sources/*", user, "", delete_source, Workers::changing},
    {"GET", "/api/v1/events", user, "types, source, last_event_id", stream_events, Workers::page},
    {"GET", "/api/v1/events/recent", user, "types, source, limit", recent_events, Workers::page},
    {"GET", "/api/v1/history", user,
     "since, until, source, rule, kind, label, attribute, limit, cursor, format", find_events,
     Workers::page},
    {"GET", "/api/v1/counts", user,
     "by, since, until, source, rule, kind, label, attribute, limit, cursor, format", find_counts,
     Workers::page},
    {"GET", "/api/v1/heatmap", user, "source, since, until", find_heat_map, Workers::page},
    {"POST", "/api/v1/session", user, "", sign_in},
    {"DELETE", "/api/v1/session", user, "", sign_out},
    {"GET", "/api/v1/openapi.yaml", user, "", show_openapi},
    {"GET", "/api/v1/live", user, "source, format, size", page::live_view, Workers::page},
    {"GET", "/api/v1/thumbnails", user, "source, size", page::thumbnails, Workers::page},
    {"GET", "/api/v1/snapshot", user, "source, size", page::snapshot, Workers::snapshot},
    {"GET", "/api/v1/stream", user, "source, size, fps", page::motion_jpeg, Workers::page},
    {"GET", "/api/v1/viewers", user, "", page::count_viewers, Workers::page},
    {"GET", "/api/v1/evidence", user, "path", page::evidence, Workers::page},
    {"GET", "/api/v1/evidence/saved", user, "path", page::saved_evidence, Workers::page},
    {"GET", page_files, linked, "", page::own_file},
};

// One for each method that the path takes.
std::vector<Route> routes_at(const std::string& path, const Context& context) {
  std::vector<Route> found;
  for (const Route& route : routes) {
    const std::string_view pattern = route.path;
    const bool matches =
        pattern == page_files ? page::is_asset(path) : fnmatch(route.path, path.c_str(), 0) == 0;
    if (matches && pattern == rules_path && names_a_source(path, context)) {
      continue;
    }
    if (matches && (found.empty() || found.front().path == pattern)) {
      found.push_back(route);
    }
  }
  return found;
}

void check_access(Access access, const Request& request, const Context& context) {
  if (access >= linked) {
    check_host(request, context.options);
  }
  if (access >= scraper) {
    check_origin(request);
    if (access == scraper ? !context.options.token.empty()
                          : needs_token(request, context.options)) {
      check_token(request, context.token, WallTime::clock::now());
    }
  }
}

Response refuse(const std::vector<Route>& at_path, const Request& request, const Context& context) {
  if (at_path.empty()) {
    const bool is_for_page = request.method == "GET" && !request.path.starts_with("/api/");
    check_access(is_for_page ? linked : user, request, context);
    return error_response(404, "nothing is at this path for this method; see /api/v1/openapi.yaml");
  }
  check_access(at_path.front().access, request, context);
  std::vector<std::string> methods;
  std::ranges::transform(at_path, std::back_inserter(methods), [](const Route& route) {
    return std::string(route.method == "GET" ? "GET, HEAD" : route.method);
  });
  const std::string allowed = join(methods, ", ");
  Response response = error_response(405, "this path takes " + allowed);
  response.headers = {{"Allow", allowed}};
  return response;
}

std::variant<Response, Work> admit(const std::shared_ptr<const Context>& context,
                                   const Request& request) {
  const std::vector<Route> at_path = routes_at(request.path, *context);
  const auto route = std::ranges::find(at_path, request.method, &Route::method);
  if (route == at_path.end()) {
    return refuse(at_path, request, *context);
  }
  check_access(route->access, request, *context);
  check_parameters(request, route->parameters);
  if (!route->workers) {
    return route->handler(request, *context);
  }
  if (route->workers == Workers::changing && request.method != "DELETE") {
    check_json_type(request);
  }
  return Work{*route->workers, [context, handler = route->handler](const Request& whole) {
                return handler(whole, *context);
              }};
}

}  // namespace

Admit route_requests(Context context) {
  return std::bind_front(admit, std::make_shared<const Context>(std::move(context)));
}

}  // namespace saccade::server
