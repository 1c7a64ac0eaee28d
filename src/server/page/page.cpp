#include "server/extension.h"

namespace saccade::server {

// PLACEHOLDER
std::unique_ptr<Extension> make_page(const Host&) {
  return nullptr;
}

}  // namespace saccade::server
