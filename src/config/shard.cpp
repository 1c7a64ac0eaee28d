#include "config/shard.h"

#include "base/error.h"

namespace saccade::config {

// PLACEHOLDER
Shard parse_shard(std::string_view) {
  throw UsageError("this version has no shards");
}

int owner_of(std::string_view, int) {
  return 0;
}

}  // namespace saccade::config
