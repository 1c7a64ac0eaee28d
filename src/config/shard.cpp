#include "config/shard.h"

#include <fmt/core.h>

#include <charconv>
#include <cstdint>
#include <optional>

#include "base/error.h"
#include "base/text.h"

namespace saccade::config {
namespace {

std::optional<std::uint64_t> read_number(std::string_view text) {
  text = trim(text);
  const char* const end = text.data() + text.size();
  std::uint64_t number = 0;
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  return error == std::errc() && stop == end ? std::optional(number) : std::nullopt;
}

// Shards of different versions run side by side during an upgrade, and must agree on every owner.
// So these hashes, FNV-1a and SplitMix64, can never change.
std::uint64_t hash_name(std::string_view name) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char letter : name) {
    hash = (hash ^ static_cast<unsigned char>(letter)) * 0x100000001b3;
  }
  return hash;
}

std::uint64_t mix(std::uint64_t value) {
  value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
  value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
  return value ^ (value >> 31);
}

}  // namespace

Shard parse_shard(std::string_view text) {
  const std::size_t slash = text.find('/');
  const auto index = read_number(text.substr(0, slash));
  const auto count = slash == text.npos ? std::nullopt : read_number(text.substr(slash + 1));
  if (!index || !count) {
    throw UsageError(fmt::format("--shard: expected I/N, such as 0/3, got \"{}\"", text));
  }
  if (*count < 1 || *count > shard_limit) {
    throw UsageError(
        fmt::format("--shard: expected from 1 to {} shards, got {}", shard_limit, *count));
  }
  if (*index >= *count) {
    throw UsageError(fmt::format("--shard: shards count from 0, so the last of {} is {}, got {}",
                                 *count, *count - 1, *index));
  }
  return {static_cast<int>(*index), static_cast<int>(*count)};
}

// Rendezvous hashing: each shard draws a weight for the name, and the highest wins.
int owner_of(std::string_view name, int shard_count) {
  std::uint64_t state = mix(hash_name(name));
  std::uint64_t highest = 0;
  int owner = 0;
  for (int shard = 0; shard < shard_count; ++shard) {
    state += 0x9e3779b97f4a7c15;
    if (const std::uint64_t weight = mix(state); weight > highest) {
      highest = weight;
      owner = shard;
    }
  }
  return owner;
}

}  // namespace saccade::config
