#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "config/document.h"

namespace saccade::server {

constexpr int source_store_version = 1;
constexpr std::size_t source_store_limit = 32'000'000;

// The file of the sources that the API added: each one's settings, as given and with a name.
class SourceStore {
 public:
  using Entries = std::vector<config::Node>;

  SourceStore(const std::filesystem::path& state_folder, int shard_index);

  const std::filesystem::path& path() const { return path_; }

  // Empty when there is no file. Throws Error when it is unreadable, damaged or too new.
  Entries read() const;

  // Reads, changes and writes it under a lock, since another process may share it. It is on the
  // disk when this returns. When anything throws, the file is as it was.
  void update(const std::function<void(Entries&)>& change) const;

 private:
  void write(const Entries& entries) const;

  std::filesystem::path path_;
};

}  // namespace saccade::server
