#include "server/http/peer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cstring>
#include <fstream>
#include <optional>
#include <span>
#include <sstream>

namespace saccade::server {
namespace {

constexpr unsigned loopback_interface = 1;

// An IPv4 address is mapped into IPv6, which the kernel's look-up takes for either kind of socket.
std::optional<sockaddr_in6> end_of(int connection, decltype(&getpeername) get_name) {
  sockaddr_in6 end{};
  socklen_t size = sizeof end;
  if (get_name(connection, reinterpret_cast<sockaddr*>(&end), &size) != 0) {
    return std::nullopt;
  }
  if (end.sin6_family == AF_INET) {
    sockaddr_in narrow{};
    std::memcpy(&narrow, &end, sizeof narrow);
    end = {.sin6_family = AF_INET6, .sin6_port = narrow.sin_port};
    end.sin6_addr.s6_addr16[5] = 0xFFFF;
    end.sin6_addr.s6_addr32[3] = narrow.sin_addr.s_addr;
  }
  return end;
}

bool is_loopback(const sockaddr_in6& end) {
  return IN6_IS_ADDR_LOOPBACK(&end.sin6_addr) ||
         (IN6_IS_ADDR_V4MAPPED(&end.sin6_addr) && end.sin6_addr.s6_addr[12] == IN_LOOPBACKNET);
}

std::optional<uid_t> owner_of(int kernel, const sockaddr_in6& theirs, const sockaddr_in6& ours) {
  struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } question{{.nlmsg_len = sizeof question,
              .nlmsg_type = SOCK_DIAG_BY_FAMILY,
              .nlmsg_flags = NLM_F_REQUEST},
             {.sdiag_family = AF_INET6,
              .sdiag_protocol = IPPROTO_TCP,
              .id = {.idiag_sport = theirs.sin6_port,
                     .idiag_dport = ours.sin6_port,
                     .idiag_if = loopback_interface,
                     .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}}};
  std::memcpy(question.body.id.idiag_src, &theirs.sin6_addr, sizeof(in6_addr));
  std::memcpy(question.body.id.idiag_dst, &ours.sin6_addr, sizeof(in6_addr));
  struct {
    nlmsghdr header;
    inet_diag_msg body;
  } answer{};
  // The kernel answers before send() returns, and recv() drops what does not fit.
  if (send(kernel, &question, sizeof question, MSG_DONTWAIT) < 0 ||
      recv(kernel, &answer, sizeof answer, MSG_DONTWAIT) != static_cast<ssize_t>(sizeof answer) ||
      answer.header.nlmsg_type != SOCK_DIAG_BY_FAMILY) {
    return std::nullopt;
  }
  // A socket that was closed has no inode, and shows as root's. For one that is gone, the kernel
  // gives whichever listens on its port.
  if (answer.body.idiag_inode == 0 || answer.body.idiag_state == TCP_LISTEN) {
    return std::nullopt;
  }
  return answer.body.idiag_uid;
}

// As /proc writes it, from that 32-bit word of the address on.
std::string listed(const sockaddr_in6& end, std::size_t first_word) {
  return fmt::format("{:08X}:{:04X}",
                     fmt::join(std::span(end.sin6_addr.s6_addr32).subspan(first_word), ""),
                     ntohs(end.sin6_port));
}

std::optional<uid_t> owner_in_table(const char* path, const std::string& ends) {
  std::ifstream table(path);
  for (std::string line; std::getline(table, line);) {
    if (const std::size_t at = line.find(ends); at != line.npos) {
      std::istringstream columns(line.substr(at + ends.size()));
      std::string skipped;
      uid_t user = 0;
      ino_t inode = 0;
      if (columns >> skipped >> skipped >> skipped >> skipped >> user >> skipped >> inode &&
          inode != 0) {
        return user;
      }
    }
  }
  return std::nullopt;
}

std::optional<uid_t> listed_owner_of(const sockaddr_in6& theirs, const sockaddr_in6& ours) {
  const auto ends = [&](std::size_t first_word) {
    return fmt::format(": {} {} ", listed(theirs, first_word), listed(ours, first_word));
  };
  const std::optional<uid_t> narrow = IN6_IS_ADDR_V4MAPPED(&theirs.sin6_addr)
                                          ? owner_in_table("/proc/net/tcp", ends(3))
                                          : std::nullopt;
  return narrow ? narrow : owner_in_table("/proc/net/tcp6", ends(0));
}

}  // namespace

PeerLookup::PeerLookup()
    : kernel_(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG)) {}

Peer PeerLookup::identify(int connection) const {
  const std::optional<sockaddr_in6> ours = end_of(connection, getsockname);
  const std::optional<sockaddr_in6> theirs = end_of(connection, getpeername);
  if (!ours || !theirs || (!is_loopback(*ours) && !is_loopback(*theirs))) {
    return Peer::stranger;
  }
  const std::optional<uid_t> owner =
      kernel_.get() < 0 ? listed_owner_of(*theirs, *ours) : owner_of(kernel_.get(), *theirs, *ours);
  // Had the connection been reset meanwhile, its ports could be another's by now.
  const bool is_trusted = owner && (*owner == 0 || *owner == geteuid());
  return is_trusted && end_of(connection, getpeername) ? Peer::owner : Peer::stranger;
}

}  // namespace saccade::server
