#include "saccade/pipeline.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "base/log.h"
#include "embed/callback_sink.h"
#include "embed/configuration.h"
#include "embed/hosting.h"
#include "embed/source_set.h"
#include "service/service.h"

namespace saccade {
namespace {

using std::chrono::milliseconds;

// The sources go in afterwards, as added ones, so that any of them can be removed.
config::Config without_sources(config::Config config) {
  config.sources.clear();
  return embed::for_embedding(std::move(config));
}

}  // namespace

class Pipeline::State {
 public:
  State(const Configuration::Contents& contents, Callbacks callbacks)
      : sink_(std::make_shared<embed::CallbackSink>(
            std::move(callbacks), embed::CallbackSink::Owner{[this](const result::Source& source) {
                                                               sources_.forget_ended(source);
                                                             },
                                                             [this] { stop(); }})),
        service_({.config = without_sources(contents.config),
                  .state_folder = contents.state_folder,
                  .sinks = {sink_},
                  .keep_running = true}),
        sources_(service_) {
    sink_->set_labels(service_.status().run.labels);
  }

  std::shared_ptr<const config::Config> config() const { return service_.config(); }

  void add(const std::vector<pipeline::SourceOptions>& sources) {
    const embed::PipeSignalBlock block;
    sources_.add(sources);
  }

  bool remove(const std::string& name) { return sources_.remove(name); }

  bool wait_for(milliseconds timeout) {
    // Nothing announces a failed device or a stop, so they are looked for this often.
    constexpr milliseconds interval(20);
    refuse_in_callback();
    const auto start = std::chrono::steady_clock::now();
    bool idle = false;
    milliseconds left = timeout;
    do {
      const bool halted = service_.wait_for({});
      idle = sink_->wait_until_idle(std::min(left, interval),
                                    [&] { return halted || sources_.empty(); });
      if (const std::optional<std::string> fault = service_.fatal_fault()) {
        throw Error(*fault);
      }
      left = timeout - duration_cast<milliseconds>(std::chrono::steady_clock::now() - start);
    } while (!idle && left > milliseconds::zero());
    sink_->rethrow_failure();
    return idle;
  }

  void stop() {
    sources_.close();
    service_.stop();
  }

  bool close() {
    const std::lock_guard lock(closing_);
    stop();
    // Service::finish() waits for the callbacks while it holds a lock that one of them may want.
    while (!service_.wait_for(std::chrono::hours(1))) {
    }
    const bool succeeded = service_.finish();
    sink_->finish();
    return succeeded;
  }

 private:
  void refuse_in_callback() const {
    if (sink_->is_own_thread()) {
      throw std::logic_error("a callback cannot wait for its own pipeline");
    }
  }

  const std::shared_ptr<embed::CallbackSink> sink_;
  service::Service service_;
  embed::SourceSet sources_;
  std::mutex closing_;
};

Pipeline::Pipeline(const Configuration& configuration, Callbacks callbacks) {
  const Configuration::Contents& contents = *configuration.contents_;
  embed::set_up_log(contents.config);
  embed::with_public_errors([&] {
    const config::Config expanded = service::expand(contents.config);
    const embed::PipeSignalBlock block;
    // No callback comes before a source is added, so each finds `state_` set.
    state_ = std::make_unique<State>(contents, std::move(callbacks));
    state_->add(expanded.sources);
  });
}

Pipeline::~Pipeline() {
  try {
    state_->close();
  } catch (const std::exception& error) {
    log::write(log::Level::error, error.what());
  }
}

void Pipeline::add_source(const std::string& name, const std::string& url) {
  embed::with_public_errors(
      [&] { state_->add(embed::read_source(name, url, state_->config()->source_defaults)); });
}

void Pipeline::add_source_yaml(const std::string& text) {
  embed::with_public_errors([&] { state_->add(embed::read_source(text, *state_->config())); });
}

bool Pipeline::remove_source(const std::string& name) {
  return embed::with_public_errors([&] { return state_->remove(name); });
}

void Pipeline::wait() {
  while (!state_->wait_for(std::chrono::hours(1))) {
  }
}

bool Pipeline::wait_for(milliseconds timeout) {
  return state_->wait_for(timeout);
}

void Pipeline::stop() {
  state_->stop();
}

bool Pipeline::finish() {
  stop();
  wait();
  return state_->close();
}

}  // namespace saccade
