#include "video/rtsp/rtsp_receiver.h"

#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <future>
#include <utility>
#include <vector>

#include "video/camera/reception.h"
#include "video/network/network_faults.h"
#include "video/rtsp/rtsp_session.h"
#include "video/rtsp/rtsp_threads.h"
#include "video/rtsp/udp_ports.h"

namespace saccade::video {
namespace {

namespace asio = boost::asio;
using Clock = std::chrono::steady_clock;

constexpr int most_redirects = 5;
constexpr std::chrono::seconds report_interval(5);
constexpr std::chrono::milliseconds wait_for_decoder(5);

// Before the thread turns to its other cameras.
constexpr int most_reads = 16;

// One connection, or the wait before it. Whatever was waiting for it does nothing once it is gone.
struct Attempt {
  explicit Attempt(asio::io_context& context) : readable(context), timer(context), pause(context) {}
  Attempt(const Attempt&) = delete;
  Attempt& operator=(const Attempt&) = delete;

  ~Attempt() {
    if (readable.is_open()) {
      readable.release();  // The connection owns it.
    }
  }

  TimePoint started_at = Clock::now();
  std::shared_ptr<RtspConnection> connection;
  asio::posix::stream_descriptor readable;
  std::optional<UdpPorts> ports;
  std::optional<RtspSession> session;
  asio::steady_timer timer;
  asio::steady_timer pause;
  TimePoint tick_at = TimePoint::max();
  std::optional<TimePoint> report_at;
  std::int64_t frames = 0;
};

// All of it runs on the context's thread.
class RtspClient {
 public:
  RtspClient(asio::io_context& context, const ReaderOptions& options,
             std::shared_ptr<CameraChannel> channel)
      : context_(context),
        address_(options.url),
        options_(options.camera),
        channel_(std::move(channel)),
        reception_(options, *channel_) {}

  RtspClient(const RtspClient&) = delete;
  RtspClient& operator=(const RtspClient&) = delete;
  ~RtspClient() { hang_up(); }

  void start() { connect_after({}, false); }

 private:
  // A handler that takes the step, if the present attempt still is that.
  template <typename Step>
  auto then(const Step& step) {
    return [this, step, attempt = std::weak_ptr(attempt_)](boost::system::error_code error = {}) {
      if (error != asio::error::operation_aborted && !attempt.expired()) {
        take_step(step);
      }
    };
  }

  template <typename Step>
  void take_step(const Step& step) {
    try {
      if (channel_->is_closed()) {
        hang_up();
        return;
      }
      step();
      follow_session();
    } catch (const CameraError& error) {
      recover(error);
    } catch (const std::exception& error) {
      recover(connection_failed(redact(error.what())));
    }
  }

  void hang_up() {
    if (attempt_ && attempt_->session) {
      attempt_->session->tear_down();
      attempt_->connection->write(attempt_->session->outgoing());
    }
    attempt_.reset();
  }

  void connect_after(Seconds wait, bool is_reconnect) {
    hang_up();
    attempt_ = std::make_shared<Attempt>(context_);
    attempt_->timer.expires_at(later(Clock::now(), wait));
    attempt_->timer.async_wait(then([this, is_reconnect] {
      if (is_reconnect) {
        channel_->count_reconnect();
      }
      redirects_ = 0;
      connect(parse_stream_url(address_, options_));
    }));
  }

  void connect(StreamUrl url) {
    hang_up();
    attempt_ = std::make_shared<Attempt>(context_);
    url_ = std::move(url);
    struct Outcome {
      std::shared_ptr<RtspConnection> connection;
      std::exception_ptr fault;
    };
    auto outcome = std::make_shared<Outcome>();
    auto proceed = then([this, outcome] {
      if (outcome->fault) {
        std::rethrow_exception(outcome->fault);
      }
      open_session(std::move(outcome->connection));
    });
    dial(url_, options_, attempt_,
         [&context = context_, outcome, proceed](auto connection, std::exception_ptr fault) {
           *outcome = {std::move(connection), std::move(fault)};
           asio::post(context, proceed);
         });
  }

  void open_session(std::shared_ptr<RtspConnection> connection) {
    Attempt& attempt = *attempt_;
    attempt.connection = std::move(connection);
    attempt.readable.assign(attempt.connection->socket());
    if (options_.transport == Transport::udp && !url_.encrypted) {
      attempt.ports.emplace(context_, attempt.connection->local_address(),
                            attempt.connection->server_address());
    }
    RtspSession::Hooks hooks{.playing = [this] { begin_video(); },
                             .frame = std::bind_front(&RtspClient::pass_on, this)};
    attempt.session.emplace(url_, options_, attempt.ports ? attempt.ports->port() : 0,
                            std::move(hooks), attempt.started_at);
    await_bytes();
  }

  void await_bytes() {
    attempt_->readable.async_wait(asio::posix::descriptor_base::wait_read,
                                  then([this] { read_bytes(); }));
  }

  // TLS may hold bytes that the socket no longer shows, so only an empty read leads to waiting.
  void read_bytes() {
    thread_local std::vector<char> buffer(RtspConnection::largest_read);
    RtspSession& session = *attempt_->session;
    for (int round = 0; round < most_reads; ++round) {
      if (waits_ && !attempt_->ports && attempt_->frames > 0 && !channel_->has_room()) {
        session.excuse_silence(Clock::now());
        attempt_->pause.expires_after(wait_for_decoder);
        attempt_->pause.async_wait(then([this] { read_bytes(); }));
        return;
      }
      const std::optional<std::size_t> size = attempt_->connection->read(buffer);
      if (!size) {
        read_datagrams();
        session.hang_up();
        return;
      }
      if (*size == 0) {
        await_bytes();
        return;
      }
      session.receive({buffer.data(), *size}, Clock::now());
    }
    asio::post(context_, then([this] { read_bytes(); }));
  }

  void await_datagrams(UdpPorts::Socket& socket) {
    socket.async_wait(asio::socket_base::wait_read, then([this, &socket] {
                        read_datagrams();
                        await_datagrams(socket);
                      }));
  }

  void read_datagrams() {
    if (attempt_->ports) {
      attempt_->ports->read([&](std::string_view bytes) {
        attempt_->session->receive_datagram(bytes, Clock::now());
      });
    }
  }

  void begin_video() {
    is_live_ = is_live_ || !attempt_->session->is_recording();
    reception_.begin(is_live_ ? Delivery::live : Delivery::recording);
    if (attempt_->ports) {
      await_datagrams(attempt_->ports->media());
      await_datagrams(attempt_->ports->control());
    }
  }

  void pass_on(AVPacket& frame, const VideoStream& stream) {
    if (!is_live_ && !attempt_->session->is_recording()) {
      is_live_ = true;
      reception_.go_live();
    }
    ++attempt_->frames;
    if (std::optional<CameraPacket> packet = reception_.take(frame, stream)) {
      waits_ = packet->when_full == WhenFull::wait;
      channel_->put(std::move(*packet));
    }
  }

  // Does what the session now wants.
  void follow_session() {
    if (!attempt_ || !attempt_->session) {
      return;
    }
    RtspSession& session = *attempt_->session;
    if (!session.redirect().empty()) {
      follow_redirect(session.redirect());
    } else if (session.has_ended()) {
      end_recording();
    } else {
      report_if_due();
      attempt_->connection->write(session.outgoing());
      set_timer(std::min(session.next_tick(), attempt_->report_at.value_or(TimePoint::max())));
    }
  }

  void report_if_due() {
    const int port = attempt_->session->server_port();
    if (attempt_->ports && port != 0 && Clock::now() >= attempt_->report_at.value_or(TimePoint())) {
      attempt_->ports->report(port);
      attempt_->report_at = Clock::now() + report_interval;
    }
  }

  // Each frame puts the session's deadline off, so the timer is left to go off early.
  void set_timer(TimePoint time) {
    if (time < attempt_->tick_at) {
      attempt_->tick_at = time;
      attempt_->timer.expires_at(time);
      attempt_->timer.async_wait(then([this] {
        attempt_->tick_at = TimePoint::max();
        attempt_->session->tick(Clock::now());
      }));
    }
  }

  void follow_redirect(const std::string& location) {
    std::optional<StreamUrl> next = redirected(url_, location);
    if (!next) {
      throw connection_failed("the server leads to a URL that is not RTSP, or has lost its TLS");
    }
    if (++redirects_ > most_redirects) {
      throw connection_failed("the server redirects without end");
    }
    connect(std::move(*next));
  }

  void end_recording() {
    if (is_live_) {
      throw CameraError(CameraFault::unreachable, "the server ended the stream");
    }
    frames_at_fault_ = 0;
    hang_up();
    if (reception_.end()) {
      connect_after(Seconds(options_.reconnect_min), false);
    }
  }

  void recover(const CameraError& error) {
    // A playback that breaks off twice at the same frame holds no more, whatever its range says.
    const std::int64_t frames = attempt_ && !is_live_ ? attempt_->frames : 0;
    if (frames > 0 && error.fault() != CameraFault::undecodable && !reception_.is_interrupted() &&
        std::exchange(frames_at_fault_, frames) == frames) {
      take_step([this] { end_recording(); });
      return;
    }
    hang_up();
    if (const std::optional<Seconds> wait = reception_.recover(error)) {
      connect_after(*wait, true);
    }
  }

  asio::io_context& context_;
  std::string address_;
  CameraOptions options_;
  std::shared_ptr<CameraChannel> channel_;
  Reception reception_;
  StreamUrl url_;
  std::shared_ptr<Attempt> attempt_;
  int redirects_ = 0;
  std::int64_t frames_at_fault_ = 0;
  bool is_live_ = false;  // Once it is, it stays so.
  bool waits_ = false;    // The last frame was one that may not be dropped.
};

class RtspReceiver final : public CameraReceiver {
 public:
  RtspReceiver(const ReaderOptions& options, std::shared_ptr<CameraChannel> channel)
      : client_(std::make_unique<RtspClient>(context_, options, std::move(channel))) {
    asio::post(context_, [this] { client_->start(); });
  }

  // It waits, so that TEARDOWN is sent before the process ends.
  ~RtspReceiver() override {
    std::packaged_task<void()> close([this] { client_.reset(); });
    const std::future<void> closed = close.get_future();
    asio::post(context_, [task = std::move(close)]() mutable { task(); });
    closed.wait();
  }

 private:
  asio::io_context& context_ = next_rtsp_context();
  std::unique_ptr<RtspClient> client_;
};

}  // namespace

std::unique_ptr<CameraReceiver> start_rtsp_receiver(const ReaderOptions& options,
                                                    std::shared_ptr<CameraChannel> channel) {
  return std::make_unique<RtspReceiver>(options, std::move(channel));
}

}  // namespace saccade::video
