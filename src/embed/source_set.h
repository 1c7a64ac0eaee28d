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
  void forget_ended(const sink::Source& source);

  // From now on add() is refused, and remove() finds nothing.
  void close() { closed_ = true; }

  bool empty() const { return size_ == 0; }

 private:
  struct Entry {
    pipeline::SourceOptions options;
    std::size_t least_id;  // A source of this name with a lower id is one that was removed.
  };

  std::vector<pipeline::SourceOptions> in_order() const;

  service::Service& service_;
  std::mutex mutex_;
  std::map<std::string, Entry> entries_;
  std::atomic<std::size_t> size_ = 0;
  std::atomic<bool> closed_ = false;
};

}  // namespace saccade::embed
