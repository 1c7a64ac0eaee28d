#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/udp.hpp>
#include <functional>
#include <optional>
#include <string>

namespace saccade::video {

// The two neighbouring ports to which a server sends RTP and RTCP. Nothing here blocks.
class UdpPorts {
 public:
  using Socket = boost::asio::ip::udp::socket;

  // Throws CameraError when no pair is free.
  UdpPorts(boost::asio::io_context& context, const std::string& local, const std::string& server);

  int port() const { return media_.local_endpoint().port(); }
  Socket& media() { return media_; }
  Socket& control() { return control_; }

  // Gives what has come to either, the media's first, from whichever host was the first to send.
  void read(const std::function<void(std::string_view)>& give);

  // Opens the way through a NAT, and tells the server that its client is still there.
  void report(int server_port);

 private:
  bool bind_pair(const boost::asio::ip::address& local);
  bool read_some(Socket& socket, const std::function<void(std::string_view)>& give);

  Socket media_;
  Socket control_;
  boost::asio::ip::address server_;
  std::optional<boost::asio::ip::address> sender_;
  std::uint32_t source_;
  bool has_reported_ = false;
};

}  // namespace saccade::video
