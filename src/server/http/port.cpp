#include "server/http/port.h"

#include <fmt/core.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <memory>

#include "base/error.h"
#include "base/files.h"

namespace saccade::server {
namespace {

std::string joined(const std::string& host, int number) {
  return fmt::format("{}:{}", host.find(':') == host.npos ? host : "[" + host + "]", number);
}

std::string_view advice_for(int code) {
  switch (code) {
    case EADDRINUSE:
      return "; stop what listens there, or set http.listen to another port";
    case EADDRNOTAVAIL:
      return "; it is not an address of this machine";
    case EACCES:
      return "; ports below 1024 need a privilege";
    default:
      return "";
  }
}

// Leaves the cause in errno.
bool listen_on(const Descriptor& socket, const addrinfo& address) {
  const int yes = 1;
  const int no = 0;
  if (!socket) {
    return false;
  }
  setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  if (address.ai_family == AF_INET6) {
    setsockopt(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, &no, sizeof no);
  }
  return bind(socket.get(), address.ai_addr, address.ai_addrlen) == 0 &&
         listen(socket.get(), SOMAXCONN) == 0;
}

void name_port(Port& port) {
  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> number{};
  if (getsockname(port.socket.get(), address, &size) != 0 ||
      getnameinfo(address, size, host.data(), host.size(), number.data(), number.size(),
                  NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
    throw UsageError("http.listen: cannot learn the address of the socket");
  }
  port.number = std::stoi(number.data());
  port.url = "http://" + joined(host.data(), port.number);
}

}  // namespace

Port open_port(const std::string& host, int number) {
  const auto refuse = [&](const std::string& cause) {
    return UsageError(
        fmt::format("http.listen: cannot listen on {}: {}", joined(host, number), cause));
  };
  // A hosts file could give this name an address that other machines reach.
  const char* name = host == "localhost" ? "127.0.0.1" : host.c_str();
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int status = getaddrinfo(name, std::to_string(number).c_str(), &hints, &found)) {
    throw refuse(gai_strerror(status));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  Port port{.socket = Descriptor(socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0)),
            .is_ipv6 = found->ai_family == AF_INET6};
  if (!listen_on(port.socket, *found)) {
    const int code = errno;
    throw refuse(system_message(code).append(advice_for(code)));
  }
  name_port(port);
  return port;
}

}  // namespace saccade::server
