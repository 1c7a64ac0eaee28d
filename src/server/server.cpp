#include "server/server.h"

namespace saccade::server {

// PLACEHOLDER
std::unique_ptr<Server> make_server(const config::Config&, const std::filesystem::path&) {
  return nullptr;
}

}  // namespace saccade::server
