#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"

// Requests and replies as handlers see them, with nothing of the network in them.
namespace saccade::server {

using Pairs = std::vector<std::pair<std::string, std::string>>;

// Who is at the other end of a connection.
enum class Peer {
  stranger,
  owner,  // On loopback, and the daemon's own user or root.
};

struct Request {
  std::string method;  // HEAD comes as GET, and the body of its reply is left out.
  std::string path;    // Percent-decoded, so it may hold "..", and any byte but NUL.
  Pairs query;         // Percent-decoded.
  Pairs headers;       // With names in lower case.
  std::string body;
  Peer peer = Peer::stranger;

  // Empty when there is none.
  std::string_view header(std::string_view name) const;

  // The first of that name.
  std::optional<std::string> parameter(std::string_view name) const;

  // A parameter that is `usual` when absent. Throws HttpError.
  int number(std::string_view name, int usual, int least, int most) const;
};

// Fills in the path and the query. Throws HttpError.
void read_target(std::string_view target, Request& request);

// `known` is a list such as "source, size". Throws HttpError for a parameter that is not in it.
void check_parameters(const Request& request, std::string_view known);

// The body of a reply that goes on for as long as the client listens. Safe on any thread.
class Stream {
 public:
  using Chunk = std::shared_ptr<const std::string>;

  // A client that falls further behind than `limit` bytes is disconnected. `keep_alive` is sent
  // whenever nothing else has been for a few seconds.
  explicit Stream(std::size_t limit = 4'000'000, std::string keep_alive = "");

  // Never waits. False once the stream has ended. Several streams may share one chunk.
  bool push(Chunk chunk);
  bool push(std::string bytes);

  // Ends the reply after what was pushed.
  void finish();

  // False after finish(), and once the client has gone, was too slow or was refused.
  bool is_open() const;

  // Pushed and not yet sent, for a producer that would rather skip than lose its client.
  std::size_t backlog() const;

  // The rest is for the connection.
  enum class State { open, finished, broken };

  struct Taken {
    std::vector<Chunk> chunks;
    State state = State::open;
  };

  // `wake` is called with the stream locked, when there is something new to take.
  void connect(std::function<void()> wake);
  void disconnect();

  // The chunks count as backlog until the next call.
  Taken take();
  State state() const;
  const std::string& keep_alive() const { return keep_alive_; }

 private:
  const std::size_t limit_;
  const std::string keep_alive_;
  mutable std::mutex mutex_;
  std::function<void()> wake_;
  std::vector<Chunk> chunks_;
  std::size_t queued_ = 0;
  std::size_t sending_ = 0;
  State state_ = State::open;
};

// Its body is `body`, `file` or `stream`. Unless `headers` has its own, it gets
// "Cache-Control: no-store" and a Content-Security-Policy that allows nothing.
struct Response {
  int status = 200;
  std::string content_type;
  Pairs headers;
  std::string body;
  std::filesystem::path file;      // Sent in part for a Range header. 404 when it does not open.
  std::shared_ptr<Stream> stream;  // Past `http.max_streams` it is closed, and the reply is 503.
};

Response json_response(std::string json, int status = 200);

// The body is {"error": MESSAGE}.
Response error_response(int status, std::string_view message);

// A handler throws this to reply as error_response() does. Anything else that it throws is a 500.
class HttpError : public Error {
 public:
  HttpError(int status, const std::string& message) : Error(message), status_(status) {}

  int status() const { return status_; }

 private:
  int status_;
};

}  // namespace saccade::server
