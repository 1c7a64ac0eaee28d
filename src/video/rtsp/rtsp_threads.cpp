#include "video/rtsp/rtsp_threads.h"

#include <algorithm>
#include <atomic>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <deque>
#include <thread>
#include <utility>

#include "base/log.h"
#include "base/threads/cores.h"

namespace saccade::video {
namespace {

namespace asio = boost::asio;

constexpr int cores_a_thread = 4;
constexpr int most_threads = 8;
constexpr std::chrono::milliseconds longest_poll(100);

void serve(asio::io_context& context) {
  const auto guard = asio::make_work_guard(context);
  while (true) {
    try {
      context.run();
    } catch (const std::exception& error) {
      log::error("RTSP: {}", error.what());
    }
  }
}

// The first is for connecting.
std::deque<asio::io_context>& contexts() {
  static auto* const all = [] {
    auto* made = new std::deque<asio::io_context>;
    const int count = 1 + std::clamp(available_cores() / cores_a_thread, 1, most_threads);
    for (int index = 0; index < count; ++index) {
      std::thread(serve, std::ref(made->emplace_back(1))).detach();
    }
    return made;
  }();
  return *all;
}

struct Dialling : std::enable_shared_from_this<Dialling> {
  void poll() {
    if (wanted.expired()) {
      return;
    }
    try {
      connection = connection ? connection : std::make_shared<RtspConnection>(url, options);
      if (!connection->connect()) {
        timer.expires_after(wait);
        timer.async_wait([self = shared_from_this()](auto /*error*/) { self->poll(); });
        wait = std::min<std::chrono::microseconds>(wait + wait / 2, longest_poll);
        return;
      }
    } catch (const std::exception&) {
      done(nullptr, std::current_exception());
      return;
    }
    done(std::move(connection), nullptr);
  }

  StreamUrl url;
  CameraOptions options;
  std::weak_ptr<void> wanted;
  Dialled done;
  std::shared_ptr<RtspConnection> connection;
  asio::steady_timer timer{contexts().front()};
  std::chrono::microseconds wait{500};
};

}  // namespace

asio::io_context& next_rtsp_context() {
  static std::atomic<std::size_t> turn = 0;
  return contexts()[1 + turn++ % (contexts().size() - 1)];
}

void dial(StreamUrl url, CameraOptions options, std::weak_ptr<void> wanted, Dialled done) {
  auto dialling = std::make_shared<Dialling>();
  dialling->url = std::move(url);
  dialling->options = std::move(options);
  dialling->wanted = std::move(wanted);
  dialling->done = std::move(done);
  asio::post(contexts().front(), [kept = std::move(dialling)] { kept->poll(); });
}

}  // namespace saccade::video
