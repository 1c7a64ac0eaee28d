#pragma once

#include "server/descriptor.h"
#include "server/http.h"

namespace saccade::server {

// Asks the kernel whose socket is at the other end of a connection. For one thread.
class PeerLookup {
 public:
  PeerLookup();

  // It is one look-up in a hash table, and never waits. Any failure gives Peer::stranger.
  Peer identify(int connection) const;

 private:
  Descriptor kernel_;
};

}  // namespace saccade::server
