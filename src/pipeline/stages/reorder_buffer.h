#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <utility>

namespace saccade::pipeline {

// Takes items numbered from 0 in any order, and gives them back in order.
template <typename Item>
class ReorderBuffer {
 public:
  void put(std::int64_t sequence, Item item) { early_.emplace(sequence, std::move(item)); }

  // Nothing until the next item has come.
  std::optional<Item> take() {
    if (early_.empty() || early_.begin()->first != next_) {
      return std::nullopt;
    }
    ++next_;
    return std::move(early_.extract(early_.begin()).mapped());
  }

  std::int64_t taken() const { return next_; }

 private:
  std::map<std::int64_t, Item> early_;
  std::int64_t next_ = 0;
};

}  // namespace saccade::pipeline
