#include "video/rtsp/udp_ports.h"

#include <sys/socket.h>

#include <array>
#include <random>
#include <utility>
#include <vector>

#include "video/network/network_faults.h"
#include "video/rtsp/rtp.h"

namespace saccade::video {
namespace {

namespace ip = boost::asio::ip;

constexpr int most_attempts = 100;
constexpr int kernel_buffer_bytes = 4 << 20;
constexpr std::size_t largest_datagram = 65536;
constexpr std::size_t datagrams_a_read = 32;

// Before the thread turns to its other cameras.
constexpr int most_reads = 16;

}  // namespace

UdpPorts::UdpPorts(boost::asio::io_context& context, const std::string& local,
                   const std::string& server)
    : media_(context),
      control_(context),
      server_(ip::make_address(server)),
      source_(std::random_device()()) {
  for (int attempt = 0; !bind_pair(ip::make_address(local)); ++attempt) {
    if (attempt == most_attempts) {
      throw connection_failed("no pair of UDP ports is free; set transport: tcp");
    }
  }
  media_.set_option(Socket::receive_buffer_size(kernel_buffer_bytes));
  media_.non_blocking(true);
  control_.non_blocking(true);
}

// RTP's port is even. The kernel chooses one of the two.
bool UdpPorts::bind_pair(const ip::address& local) {
  media_ = Socket(media_.get_executor(), ip::udp::endpoint(local, 0));
  const int chosen = port();
  const ip::udp::endpoint other(local, chosen ^ 1);
  control_ = Socket(media_.get_executor(), other.protocol());
  boost::system::error_code taken;
  std::ignore = control_.bind(other, taken);
  if (chosen % 2 == 1) {
    std::swap(media_, control_);
  }
  return !taken;
}

void UdpPorts::read(const std::function<void(std::string_view)>& give) {
  for (int round = 0; round < most_reads; ++round) {
    if (!read_some(media_, give)) {
      read_some(control_, give);
      return;
    }
  }
}

// True when more may be waiting.
bool UdpPorts::read_some(Socket& socket, const std::function<void(std::string_view)>& give) {
  thread_local std::vector<char> bytes(datagrams_a_read * largest_datagram);
  std::array<ip::udp::endpoint, datagrams_a_read> senders;
  std::array<iovec, datagrams_a_read> buffers{};
  std::array<mmsghdr, datagrams_a_read> messages{};
  for (std::size_t at = 0; at < datagrams_a_read; ++at) {
    buffers[at] = {&bytes[at * largest_datagram], largest_datagram};
    messages[at].msg_hdr = {.msg_name = senders[at].data(),
                            .msg_namelen = static_cast<socklen_t>(senders[at].capacity()),
                            .msg_iov = &buffers[at],
                            .msg_iovlen = 1};
  }
  const int count = recvmmsg(socket.native_handle(), messages.data(), datagrams_a_read, 0, nullptr);
  for (int at = 0; at < count; ++at) {
    // The video of a server with several addresses may come from any of them.
    const ip::address from = senders[at].address();
    sender_ = from == server_ ? from : sender_.value_or(from);
    if (from == sender_) {
      give({static_cast<const char*>(buffers[at].iov_base), messages[at].msg_len});
    }
  }
  return count == datagrams_a_read;
}

void UdpPorts::report(int server_port) {
  const auto send = [&](Socket& socket, const std::string& bytes, int port) {
    boost::system::error_code ignored;
    socket.send_to(boost::asio::buffer(bytes), ip::udp::endpoint(server_, port), 0, ignored);
  };
  if (server_port == 0) {
    return;
  }
  if (!std::exchange(has_reported_, true)) {
    send(media_, write_rtp({}), server_port);
  }
  send(control_, receiver_report(source_), server_port + 1);
}

}  // namespace saccade::video
