#pragma once

#include <memory>
#include <utility>

namespace saccade {

// A value whose copies share one object, for settings that thousands of sources have in common.
// It compares by value, and at once when the two share.
template <typename Value>
class Shared {
 public:
  Shared() = default;
  Shared(Value value) : value_(std::make_shared<const Value>(std::move(value))) {}

  const Value& operator*() const {
    static const Value empty{};
    return value_ ? *value_ : empty;
  }
  const Value* operator->() const { return &**this; }
  operator const Value&() const { return **this; }

  // Takes a copy of its own, to be changed. Finish the change before this is copied again.
  Value& edit() {
    const auto own = std::make_shared<Value>(**this);
    value_ = own;
    return *own;
  }

  friend bool operator==(const Shared& one, const Shared& other) {
    return one.value_ == other.value_ || *one == *other;
  }
  friend bool operator==(const Shared& one, const Value& other) { return *one == other; }

 private:
  std::shared_ptr<const Value> value_;
};

}  // namespace saccade
