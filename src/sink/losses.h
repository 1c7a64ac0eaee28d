#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace saccade::sink {

// For Sink::take_loss: the first cause for each source. Safe on any thread.
template <typename Key>
class Losses {
 public:
  void note(const Key& source, std::string_view cause) {
    const std::lock_guard lock(mutex_);
    causes_.try_emplace(source, cause);
  }

  std::optional<std::string> take(const Key& source) {
    const std::lock_guard lock(mutex_);
    auto entry = causes_.extract(source);
    return entry ? std::optional(std::move(entry.mapped())) : std::nullopt;
  }

 private:
  std::mutex mutex_;
  std::map<Key, std::string> causes_;
};

}  // namespace saccade::sink
