#include "server/http/listener.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http.hpp>
#include <set>
#include <sstream>
#include <thread>

#include "base/log.h"
#include "base/text.h"
#include "server/http/peer.h"
#include "server/http/reply.h"

namespace saccade::server {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using namespace std::chrono_literals;
using asio::ip::tcp;
using Buffers = std::vector<asio::const_buffer>;
using Clock = std::chrono::steady_clock;
using Fault = boost::system::error_code;
using Parser = http::request_parser<http::string_body>;
using Task = std::function<void()>;

template <typename Handler>
auto guarded(const Handler& handler, const Request& request) -> decltype(handler(request)) {
  try {
    return handler(request);
  } catch (const HttpError& error) {
    return error_response(error.status(), error.what());
  } catch (const std::exception& error) {
    log::error("http: {}: {}", request.method, error.what());
    return error_response(500, error.what());
  }
}

Response refusal_for(const Fault& fault, const ListenerLimits& limits) {
  if (fault == http::error::body_limit) {
    return error_response(413, fmt::format("the body is larger than {} (http.max_body_kb)",
                                           format_bytes(limits.body_bytes)));
  }
  if (fault == http::error::header_limit || fault == http::error::buffer_overflow) {
    return error_response(431, "the URL and headers are larger than " + format_bytes(header_limit));
  }
  return error_response(400, "not a valid HTTP request: " + fault.message());
}

// As opposed to a connection that has ended or failed, where nobody is left to tell.
bool is_bad_request(const Fault& fault) {
  return fault.category() == make_error_code(http::error::bad_method).category() &&
         fault != http::error::end_of_stream && fault != http::error::partial_message;
}

std::string head_of(const Reply& reply, bool keep_open, bool chunked) {
  const Response& response = reply.response;
  http::response<http::empty_body> head;
  head.result(response.status);
  for (const auto& [name, value] : response.headers) {
    head.insert(name, printable(value));
  }
  head.keep_alive(keep_open);
  head.chunked(chunked);
  if (!response.stream && response.status != 204 && response.status != 304) {
    head.content_length(reply.length());
  }
  return (std::ostringstream() << head.base()).str();
}

}  // namespace

// Only its own thread uses it, but for posting.
struct Listener::Sockets {
  struct Pool {
    explicit Pool(std::size_t size) : threads(size) {}

    asio::thread_pool threads;
    std::size_t requests = 0;  // That wait or run.
  };

  bool has_room_in(const Pool& pool) const;
  void run();
  void accept();
  void close_quietest();
  void sweep();
  void wind_down();

  const ListenerLimits limits;
  const Admit admit;
  Traffic& traffic;
  const PeerLookup peers{};
  asio::io_context context{1};
  tcp::acceptor acceptor{context};
  asio::steady_timer timer{context};
  std::set<std::shared_ptr<Connection>> connections;
  std::size_t streams = 0;
  bool accepting = false;
  std::optional<Clock::time_point> stop_at;
  std::array<Pool, 4> pools{Pool(2), Pool(1), Pool(4), Pool(4)};  // In the order of Workers.
  std::thread thread;
};

class Listener::Connection : public std::enable_shared_from_this<Connection> {
 public:
  enum class Phase { reading, working, writing, quiet_stream, lingering, closed };

  Connection(Sockets& network, tcp::socket socket)
      : sockets_(network),
        socket_(std::move(socket)),
        peer_(network.peers.identify(socket_.native_handle())) {}

  Phase phase() const { return phase_; }
  Clock::time_point since() const { return since_; }
  bool is_stream() const { return is_stream_; }

  void start_request() {
    enter(Phase::reading);
    request_ = {.peer = peer_};
    reply_.reset();
    pool_ = nullptr;
    head_only_ = false;
    parser_.emplace();
    parser_->header_limit(header_limit);
    parser_->body_limit(sockets_.limits.body_bytes);
    if (input_.size() > 0) {
      read_head();
    } else {
      socket_.async_wait(tcp::socket::wait_read, Then{shared_from_this(), &Connection::read_head});
    }
  }

  void check_deadline(Clock::time_point now) {
    const auto waited = now - since_;
    if (phase_ == Phase::quiet_stream) {
      if (waited > sockets_.limits.keep_alive) {
        reply_->response.stream->push(reply_->response.stream->keep_alive());
      }
    } else if (phase_ != Phase::working && waited > sockets_.limits.timeout) {
      close();
    }
  }

  void close() {
    if (phase_ == Phase::closed) {
      return;
    }
    phase_ = Phase::closed;
    Fault ignored;
    socket_.close(ignored);  // NOLINT(*-unused-return-value)
    if (is_stream_) {
      reply_->response.stream->disconnect();
      --sockets_.streams;
    }
    --(is_stream_ ? sockets_.traffic.streams : sockets_.traffic.clients);
    sockets_.connections.erase(shared_from_this());
  }

 private:
  using Step = void (Connection::*)();

  // Takes the step, unless the operation failed or the connection has closed meanwhile.
  struct Then {
    std::shared_ptr<Connection> self;
    Step step;

    void operator()(const Fault& fault, std::size_t /*count*/ = 0) const {
      if (self->phase_ == Phase::closed) {
        return;
      }
      if (!fault) {
        (*self.*step)();
      } else if (is_bad_request(fault)) {
        self->respond(refusal_for(fault, self->sockets_.limits));
      } else {
        self->close();
      }
    }
  };

  void enter(Phase phase) {
    phase_ = phase;
    since_ = Clock::now();
  }

  template <typename Sequence = Buffers>
  void write(const Sequence& buffers, Step step) {
    const auto note_progress = [this](const Fault& fault, std::size_t) -> std::size_t {
      since_ = Clock::now();
      return fault ? 0 : 65'536;
    };
    asio::async_write(socket_, buffers, note_progress, Then{shared_from_this(), step});
  }

  void read_head() {
    // The wait between requests is not taken out of the next one's time.
    enter(Phase::reading);
    http::async_read_header(socket_, input_, *parser_,
                            Then{shared_from_this(), &Connection::admit});
  }

  void admit() {
    const auto& message = parser_->get();
    head_only_ = message.method() == http::verb::head;
    request_.method = head_only_ ? "GET" : std::string(message.method_string());
    for (const auto& field : message) {
      request_.headers.emplace_back(lower_case(std::string(field.name_string())), field.value());
    }
    const auto screen = [&](const Request&) {
      read_target(std::string(message.target()), request_);
      return sockets_.admit(request_);
    };
    std::variant<Response, Work> outcome = guarded(screen, request_);
    if (auto* response = std::get_if<Response>(&outcome)) {
      respond(std::move(*response));
      return;
    }
    work_ = std::get<Work>(std::move(outcome));
    pool_ = &sockets_.pools.at(static_cast<std::size_t>(work_.workers));
    if (parser_->is_done()) {
      dispatch();
    } else if (lower_case(request_.header("expect")) == "100-continue") {
      output_ = "HTTP/1.1 100 Continue\r\n\r\n";
      write({asio::buffer(output_)}, &Connection::read_body);
    } else {
      read_body();
    }
  }

  void read_body() {
    http::async_read(socket_, input_, *parser_, Then{shared_from_this(), &Connection::dispatch});
  }

  void dispatch() {
    if (!sockets_.has_room_in(*pool_)) {
      respond(error_response(503, "too many requests are waiting; try again"));
      return;
    }
    request_.body = std::move(parser_->get().body());
    work(&Connection::handle, &Connection::send_head);
  }

  // The network's thread leaves the request and the reply alone meanwhile.
  void work(Step job, Step step) {
    enter(Phase::working);
    ++pool_->requests;
    Task after = [then = Then{shared_from_this(), step}] {
      --then.self->pool_->requests;
      then({});
    };
    asio::post(pool_->threads, Task([this, job, after = std::move(after)]() mutable {
                 (this->*job)();
                 asio::post(sockets_.context, std::exchange(after, nullptr));
               }));
  }

  void handle() { reply_.emplace(guarded(work_.handle, request_), request_); }
  void read_block() { reply_->read_block(); }

  void respond(Response response) {
    reply_.emplace(std::move(response), request_);
    send_head();
  }

  void send_head() {
    const Response& response = reply_->response;
    if (response.stream && sockets_.streams >= sockets_.limits.streams) {
      respond(error_response(
          503, fmt::format("{} streams are open, which is http.max_streams", sockets_.streams)));
      return;
    }
    enter(Phase::writing);
    ++sockets_.traffic.responses.at(response.status);
    const bool is_modern = parser_->is_header_done() && parser_->get().version() >= 11;
    keep_open_ = is_modern && parser_->is_done() && parser_->keep_alive() && !response.stream;
    chunked_ = is_modern && response.stream;
    output_ = head_of(*reply_, keep_open_, chunked_);
    if (head_only_) {
      write({asio::buffer(output_)}, &Connection::finish_reply);
    } else if (response.stream) {
      start_stream();
    } else {
      write({asio::buffer(output_), asio::buffer(response.body)}, &Connection::continue_body);
    }
  }

  void continue_body() {
    if (reply_->has_more_blocks() && pool_ != nullptr) {
      work(&Connection::read_block, &Connection::send_block);
    } else {
      finish_reply();
    }
  }

  void send_block() {
    if (reply_->response.body.empty()) {
      close();
      return;
    }
    enter(Phase::writing);
    write({asio::buffer(reply_->response.body)}, &Connection::continue_body);
  }

  void finish_reply() {
    if (keep_open_) {
      start_request();
      return;
    }
    // To close with input unread would reset the connection, and the client could lose the reply.
    Fault ignored;
    socket_.shutdown(tcp::socket::shutdown_send, ignored);  // NOLINT(*-unused-return-value)
    enter(Phase::lingering);
    discard_input();
  }

  // Closes when the client does.
  void discard_input() {
    input_.clear();
    socket_.async_read_some(input_.prepare(4096),
                            Then{shared_from_this(), &Connection::discard_input});
  }

  void start_stream() {
    is_stream_ = true;
    ++sockets_.streams;
    ++sockets_.traffic.streams;
    --sockets_.traffic.clients;
    reply_->response.stream->connect([&context = sockets_.context, weak = weak_from_this()] {
      asio::post(context, Task([weak] {
                   if (const auto self = weak.lock()) {
                     self->wake();
                   }
                 }));
    });
    discard_input();
    write({asio::buffer(output_)}, &Connection::send_chunks);
  }

  void wake() {
    if (phase_ == Phase::quiet_stream) {
      send_chunks();
    } else if (reply_->response.stream->state() == Stream::State::broken) {
      close();
    }
  }

  void send_chunks() {
    taken_ = reply_->response.stream->take();
    Buffers buffers;
    for (const Stream::Chunk& chunk : taken_.chunks) {
      buffers.push_back(asio::buffer(*chunk));
    }
    enter(Phase::writing);
    if (!buffers.empty() && chunked_) {
      write(http::make_chunk(buffers), &Connection::send_chunks);
    } else if (!buffers.empty()) {
      write(buffers, &Connection::send_chunks);
    } else if (taken_.state == Stream::State::open) {
      enter(Phase::quiet_stream);
    } else if (taken_.state == Stream::State::finished && chunked_) {
      write(http::make_chunk_last(), &Connection::close);
    } else {
      close();
    }
  }

  Sockets& sockets_;
  tcp::socket socket_;
  const Peer peer_;
  Phase phase_ = Phase::reading;
  Clock::time_point since_;  // The phase's start, or while writing the last progress.
  // Its limit holds for a chunk's own header and the trailers too, on which the parser sets none.
  boost::beast::flat_buffer input_{header_limit};
  std::optional<Parser> parser_;
  Request request_;
  Work work_{};
  Sockets::Pool* pool_ = nullptr;
  std::optional<Reply> reply_;
  std::string output_;
  Stream::Taken taken_;
  bool head_only_ = false;
  bool keep_open_ = false;
  bool chunked_ = false;
  bool is_stream_ = false;
};

// Clients that wait for a worker are never closed to make room, so they must leave some.
bool Listener::Sockets::has_room_in(const Pool& pool) const {
  const std::size_t all = pools[0].requests + pools[1].requests + pools[2].requests;
  return pool.requests < limits.clients * 3 / 4 && all < limits.clients * 7 / 8;
}

void Listener::Sockets::run() {
  while (!context.stopped()) {
    try {
      context.run();
    } catch (const std::exception& error) {
      log::error("http: {}", error.what());
    }
  }
}

void Listener::Sockets::accept() {
  accepting = true;
  acceptor.async_accept([this](const Fault& fault, tcp::socket socket) {
    accepting = false;
    if (stop_at) {
      return;
    }
    // Out of descriptors, most likely. The next sweep tries again.
    if (fault) {
      close_quietest();
      return;
    }
    if (connections.size() - streams >= limits.clients) {
      close_quietest();
    }
    Fault ignored;
    socket.set_option(tcp::no_delay(true), ignored);            // NOLINT(*-unused-return-value)
    socket.set_option(tcp::socket::keep_alive(true), ignored);  // NOLINT(*-unused-return-value)
    const auto connection = std::make_shared<Connection>(*this, std::move(socket));
    connections.insert(connection);
    ++traffic.clients;
    connection->start_request();
    accept();
  });
}

void Listener::Sockets::close_quietest() {
  std::shared_ptr<Connection> quietest;
  for (const auto& connection : connections) {
    if (!connection->is_stream() && connection->phase() != Connection::Phase::working &&
        (!quietest || connection->since() < quietest->since())) {
      quietest = connection;
    }
  }
  if (quietest) {
    quietest->close();
  }
}

void Listener::Sockets::sweep() {
  timer.expires_after(stop_at ? 5ms : 200ms);
  timer.async_wait([this](const Fault&) { sweep(); });
  if (stop_at) {
    wind_down();
    return;
  }
  const Clock::time_point now = Clock::now();
  for (const auto& connection : std::vector(connections.begin(), connections.end())) {
    connection->check_deadline(now);
  }
  if (!accepting) {
    accept();
  }
}

void Listener::Sockets::wind_down() {
  using Phase = Connection::Phase;
  const bool late = Clock::now() > *stop_at;
  Fault ignored;
  acceptor.close(ignored);  // NOLINT(*-unused-return-value)
  for (const auto& connection : std::vector(connections.begin(), connections.end())) {
    if (late || (connection->phase() != Phase::working && connection->phase() != Phase::writing)) {
      connection->close();
    }
  }
  if (connections.empty()) {
    context.stop();
  }
}

Listener::Listener(const Port& port, const ListenerLimits& limits, Admit admit, Traffic& traffic)
    : sockets_(new Sockets{limits, std::move(admit), traffic}) {
  sockets_->acceptor.assign(port.is_ipv6 ? tcp::v6() : tcp::v4(),
                            fcntl(port.socket.get(), F_DUPFD_CLOEXEC, 0));
  sockets_->sweep();
  sockets_->thread = std::thread([this] { sockets_->run(); });
}

Listener::~Listener() {
  asio::post(sockets_->context, Task([&network = *sockets_] {
               network.stop_at = Clock::now() + 200ms;
               network.timer.cancel();
             }));
  sockets_->thread.join();
}

}  // namespace saccade::server
