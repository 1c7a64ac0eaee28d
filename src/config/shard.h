#pragma once

#include <string_view>

namespace saccade::config {

constexpr int shard_limit = 4096;

// One of several processes that share a list of sources.
struct Shard {
  int index = 0;
  int count = 1;

  friend bool operator==(const Shard&, const Shard&) = default;
};

// Reads "I/N". Throws UsageError.
Shard parse_shard(std::string_view text);

// The index of the shard that runs the source of this name. With one shard more, a name either
// stays or moves to the new one.
int owner_of(std::string_view name, int shard_count);

}  // namespace saccade::config
