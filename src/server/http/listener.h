#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <variant>

#include "server/http/http.h"
#include "server/http/port.h"

namespace saccade::server {

constexpr std::size_t header_limit = 16'000;

// Each has threads of its own, so that a slow disk or a wall of thumbnails holds up no scrape.
enum class Workers { reading, changing, page, snapshot };

struct Work {
  Workers workers;
  std::function<Response(const Request&)> handle;  // Gets the request with its body.
};

// Gets a request without its body, on the network's thread, so it must be quick. It replies by
// itself, or says what is to be done once the body has come.
using Admit = std::function<std::variant<Response, Work>(const Request&)>;

struct ListenerLimits {
  std::size_t body_bytes = 256'000;
  std::size_t clients = 256;
  std::size_t streams = 64;
  std::chrono::duration<double> timeout{10};
  std::chrono::duration<double> keep_alive{10};
};

struct Traffic {
  std::atomic<std::int64_t> clients = 0;
  std::atomic<std::int64_t> streams = 0;
  std::array<std::atomic<std::int64_t>, 600> responses{};  // By status.
};

// Serves HTTP/1.1 on a port, with one thread for all the connections.
class Listener {
 public:
  // The traffic must outlive it.
  Listener(const Port& port, const ListenerLimits& limits, Admit admit, Traffic& traffic);

  // Gives replies a moment to finish, closes every connection, and waits for handlers that run.
  ~Listener();

 private:
  struct Sockets;
  class Connection;

  std::unique_ptr<Sockets> sockets_;
};

}  // namespace saccade::server
