#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "service/service.h"

namespace saccade::embed {

// The sources that have not yet ended, and keeps the service to them. Safe on any thread.
class SourceSet {
 public:
  explicit SourceSet(service::Service& service) : service_(service) {}

  // Throws UsageError, and then nothing has changed.
  void add(const std::vector<pipeline::SourceOptions>& sources);
  bool remove(const std::string& name);
  void forget_ended(const result::Source& source);

  // From now on add() is refused, and remove() finds nothing.
  void close() { closed_ = true; }

  bool empty() const { return size_ == 0; }

 private:
  service::Service& service_;
  std::mutex mutex_;
  // For each name, the least id: a source with a lower one is one that was removed.
  std::map<std::string, std::size_t> entries_;
  std::vector<std::string> ended_;  // Which the service still has.
  bool has_read_standard_input_ = false;
  std::atomic<std::size_t> size_ = 0;
  std::atomic<bool> closed_ = false;
};

}  // namespace saccade::embed
