#pragma once

#include <string>

#include "server/http/descriptor.h"

namespace saccade::server {

// A listening socket. Clients wait in its queue while no Listener serves it.
struct Port {
  Descriptor socket;
  bool is_ipv6 = false;
  int number = 0;
  std::string url;  // Such as "http://[::1]:8470".
};

// Throws UsageError, with what to do.
Port open_port(const std::string& host, int number);

}  // namespace saccade::server
