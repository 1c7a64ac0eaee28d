#include "server/server.h"

#include <algorithm>
#include <future>
#include <tuple>

#include "base/log.h"
#include "server/api/added_sources.h"
#include "server/api/event_hub.h"
#include "server/api/rule_store.h"
#include "server/http/token_file.h"
#include "server/page/page.h"
#include "server/routes.h"
#include "service/service.h"

namespace saccade::server {
namespace {

using config::HttpOptions;
using Mode = HttpOptions::Mode;

bool same_address(const HttpOptions& one, const HttpOptions& other) {
  return one.host == other.host && one.port == other.port;
}

// What a Listener keeps for as long as it lives.
auto terms_of(const HttpOptions& options) {
  return std::tie(options.token, options.allow_unauthenticated, options.allowed_hosts,
                  options.max_body_kb, options.max_clients, options.max_streams, options.timeout);
}

class HttpServer : public Server, private Host {
 public:
  HttpServer(const config::Config& config, const std::filesystem::path& state_folder, bool is_trial)
      : state_folder_(state_folder),
        is_trial_(is_trial),
        config_(std::make_shared<const config::Config>(config)),
        added_(SourceStore(state_folder, config.shard.index)),
        rules_(state_folder, config.shard.index),
        history_(state_folder) {
    try {
      serve(config.http);
    } catch (const UsageError& error) {
      if (config.http.mode != Mode::automatic) {
        throw;
      }
      log::warning("{}. Going on without HTTP", error.what());
    }
    configure_history(config);
  }

  ~HttpServer() override { HttpServer::detach(); }

  std::vector<std::shared_ptr<sink::Sink>> sinks() override { return {events_, viewers_}; }

  service::SavedRulesByName saved_rules() const override { return *rules_.snapshot(); }

  void attach(service::Service& service) override {
    events_->begin(service.status().run);
    configure_sources(service);
    auto released = std::make_shared<std::promise<void>>();
    released_ = released->get_future();
    const std::lock_guard lock(mutex_);
    service_.reset(&service, [released](service::Service*) { released->set_value(); });
  }

  void check(const config::Config& config) override {
    const HttpOptions& next = config.http;
    if (next.mode == Mode::on && !(port_ && same_address(serving_, next))) {
      // Our own socket may be what holds that port.
      open_port(next.host, port_ && port_->number == next.port ? 0 : next.port);
    }
  }

  void reconfigure(const config::Config& config) override {
    if (const std::shared_ptr<service::Service> attached = service()) {
      configure_sources(*attached);
    }
    configure_history(config);
    try {
      serve(config.http);
    } catch (const UsageError& error) {
      log::warning("{}. {}", error.what(),
                   port_ ? "The earlier address and token stay" : "Going on without HTTP");
    }
  }

  void detach() override {
    if (!released_.valid()) {
      return;
    }
    {
      const std::lock_guard lock(mutex_);
      service_.reset();
    }
    viewers_->close();
    released_.get();
  }

  bool has_added_sources() const override {
    const AddedSources::Snapshot snapshot = added_.snapshot();
    return std::ranges::any_of(snapshot.entries, [&](const AddedSources::Entry& entry) {
      return !snapshot.configured->contains(entry->name);
    });
  }

 private:
  std::shared_ptr<service::Service> service() const override {
    const std::lock_guard lock(mutex_);
    return service_;
  }

  std::shared_ptr<const config::Config> config() const override {
    const std::lock_guard lock(mutex_);
    return config_;
  }

  void configure_sources(service::Service& service) {
    std::shared_ptr<const config::Config> current = service.config();
    added_.configure(current, std::bind_front(&service::Service::set_added_sources, &service));
    rules_.review(std::bind_front(&AddedSources::own_rules, &added_),
                  std::bind_front(&service::Service::set_saved_rules, &service));
    const std::lock_guard lock(mutex_);
    config_ = std::move(current);
  }

  void configure_history(const config::Config& config) {
    auto options = config.history;
    options.enabled = options.enabled && (!is_trial_ || has_added_sources());
    history_.configure(options, sink::evidence_folder(config.evidence, state_folder_));
  }

  // No connection outlives the terms that it came in under, and no address gets another's token.
  void serve(const HttpOptions& next) {
    if (next.mode == Mode::off) {
      if (port_) {
        listener_.reset();
        port_.reset();
        log::info("no longer serving HTTP");
      }
    } else if (!port_ || !same_address(serving_, next)) {
      move_to(next);
    } else if (const Secret token = token_for(next);
               terms_of(serving_) != terms_of(next) || token != token_) {
      start_listener(next, token);
      log::info("the HTTP settings have changed, so clients must connect again");
    }
  }

  void move_to(const HttpOptions& next) {
    const int old_number = port_ ? port_->number : 0;
    const bool in_the_way = port_ && old_number == next.port;
    if (in_the_way) {
      listener_.reset();
      port_.reset();
    }
    try {
      port_ = open_port(next.host, next.port);
    } catch (const UsageError&) {
      if (in_the_way) {
        port_ = open_port(serving_.host, old_number);
        start_listener(serving_, token_);
      }
      throw;
    }
    start_listener(next, token_for(next));
    log::info("listening on {}", port_->url);
    if (next.token.empty() && !config::is_loopback(next.host)) {
      log::warning("whoever reaches {} can watch and change the cameras: http.token is not set",
                   port_->url);
    }
  }

  // Empty when none can be kept. The cameras matter more, and the owner is let in without one.
  Secret token_for(const HttpOptions& options) const {
    if (!options.token.empty()) {
      return options.token;
    }
    const std::filesystem::path path = absolute(state_folder_ / "token");
    try {
      Secret token = keep_token(path);
      if (token != token_) {
        log::info("other users of this machine need the token in {}", path.string());
      }
      return token;
    } catch (const Error& error) {
      log::warning("{}. No other user of this machine can sign in", error.what());
      return {};
    }
  }

  void start_listener(const HttpOptions& options, const Secret& token) {
    listener_.reset();
    const ListenerLimits limits{.body_bytes = options.max_body_kb * 1000,
                                .clients = options.max_clients,
                                .streams = options.max_streams,
                                .timeout = std::chrono::duration<double>(options.timeout)};
    const Context context{*this,    state_folder_, added_,   rules_,  *events_,
                          history_, *viewers_,     traffic_, options, token};
    listener_.emplace(*port_, limits, route_requests(context), traffic_);
    serving_ = options;
    token_ = token;
  }

  const std::filesystem::path state_folder_;
  const bool is_trial_;
  mutable std::mutex mutex_;
  std::shared_ptr<const config::Config> config_;
  std::shared_ptr<service::Service> service_;  // It owns nothing: its last copy sets `released_`.
  std::future<void> released_;
  AddedSources added_;
  RuleStore rules_;
  sink::History history_;
  const std::shared_ptr<EventHub> events_ = std::make_shared<EventHub>(history_);
  const std::shared_ptr<page::ViewerSink> viewers_ = std::make_shared<page::ViewerSink>();
  Traffic traffic_;
  HttpOptions serving_;
  Secret token_;
  std::optional<Port> port_;
  std::optional<Listener> listener_;  // Its threads use all of the above.
};

}  // namespace

std::unique_ptr<Server> make_server(const config::Config& config,
                                    const std::filesystem::path& state_folder, bool is_trial) {
  return std::make_unique<HttpServer>(config, state_folder, is_trial);
}

}  // namespace saccade::server
