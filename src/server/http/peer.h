#pragma once

#include <utility>

#include "server/http/descriptor.h"
#include "server/http/http.h"

namespace saccade::server {

// Asks the kernel whose socket is at the other end of a connection. For one thread.
class PeerLookup {
 public:
  PeerLookup();

  // Sandboxes such as gVisor give no socket to ask through. Without one it reads /proc/net, which
  // takes longer the more connections there are.
  explicit PeerLookup(Descriptor kernel) : kernel_(std::move(kernel)) {}

  // It never waits. Any failure gives Peer::stranger.
  Peer identify(int connection) const;

 private:
  Descriptor kernel_;
};

}  // namespace saccade::server
