#include "engine/comparison.h"

#include <latch>
#include <utility>

namespace saccade::engine {

struct ComparisonTurn::Signal {
  std::latch passed{1};
};

ComparisonTurn ComparisonTurn::Queue::next() {
  auto own = std::make_shared<Signal>();
  return {std::exchange(last_, own), own};
}

ComparisonTurn::ComparisonTurn(std::shared_ptr<Signal> previous, std::shared_ptr<Signal> own)
    : previous_(std::move(previous)), own_(std::move(own)) {}

void ComparisonTurn::wait() const {
  if (previous_) {
    previous_->passed.wait();
  }
}

void ComparisonTurn::pass() {
  wait();
  if (own_) {
    std::exchange(own_, nullptr)->passed.count_down();
  }
}

}  // namespace saccade::engine
