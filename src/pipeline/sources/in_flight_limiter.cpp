#include "pipeline/sources/in_flight_limiter.h"

namespace saccade::pipeline {

InFlightLimiter::Ticket::~Ticket() {
  const std::lock_guard lock(limiter_->mutex_);
  --limiter_->frames_;
  limiter_->bytes_ -= bytes_;
  --balance_.held;
  if (analysed_at_) {
    limiter_->times_.before_analysis += *analysed_at_ - charged_at_;
    limiter_->times_.classifying += classifying_;
    limiter_->times_.after_analysis += Clock::now() - *analysed_at_ - classifying_;
  }
  // An account that waits has a ticket out, so its own returns are enough to wake it.
  balance_.returned.notify_one();
  limiter_->forget_if_settled(balance_);
}

void InFlightLimiter::Ticket::charge(std::size_t bytes) {
  const std::lock_guard lock(limiter_->mutex_);
  charged_at_ = Clock::now();
  bytes_ += bytes;
  limiter_->bytes_ += bytes;
}

InFlightLimiter::Account::Account(std::shared_ptr<InFlightLimiter> limiter)
    : limiter_(std::move(limiter)) {
  const std::lock_guard lock(limiter_->mutex_);
  balance_ = &limiter_->balances_.emplace_back();
  ++limiter_->open_accounts_;
}

InFlightLimiter::Account::~Account() {
  const std::lock_guard lock(limiter_->mutex_);
  balance_->open = false;
  --limiter_->open_accounts_;
  limiter_->last_closed_at_ = Clock::now();
  limiter_->times_.open += limiter_->last_closed_at_ - opened_at_;
  limiter_->times_.waiting += balance_->waited;
  limiter_->forget_if_settled(*balance_);
}

std::shared_ptr<InFlightLimiter::Ticket> InFlightLimiter::Account::wait_for_ticket(
    std::size_t most) {
  std::unique_lock lock(limiter_->mutex_);
  const Clock::time_point asked_at = Clock::now();
  balance_->returned.wait(lock, [&] {
    return balance_->interrupted || (balance_->held < most && limiter_->admits(*balance_));
  });
  balance_->waited += Clock::now() - asked_at;
  return balance_->interrupted ? nullptr : issue();
}

std::shared_ptr<InFlightLimiter::Ticket> InFlightLimiter::Account::try_ticket() {
  const std::lock_guard lock(limiter_->mutex_);
  return limiter_->admits(*balance_) ? issue() : nullptr;
}

void InFlightLimiter::Account::interrupt() {
  const std::lock_guard lock(limiter_->mutex_);
  balance_->interrupted = true;
  balance_->returned.notify_one();
}

std::shared_ptr<InFlightLimiter::Ticket> InFlightLimiter::Account::issue() {
  auto ticket = std::make_shared<Ticket>(limiter_, *balance_);
  ++balance_->held;
  ++limiter_->frames_;
  return ticket;
}

void InFlightLimiter::Account::wait_until_settled() {
  std::unique_lock lock(limiter_->mutex_);
  const Clock::time_point asked_at = Clock::now();
  balance_->returned.wait(lock, [&] { return balance_->held == 0; });
  balance_->waited += Clock::now() - asked_at;
}

bool InFlightLimiter::wait_until_empty(std::chrono::milliseconds timeout) {
  std::unique_lock lock(mutex_);
  return emptied_.wait_for(lock, timeout, [&] { return balances_.empty(); });
}

InFlightLimiter::Shares InFlightLimiter::shares() const {
  const auto share = [](Seconds part, Seconds whole) {
    return whole.count() > 0 ? part / whole : 0;
  };
  const std::lock_guard lock(mutex_);
  // A short source fits in the limiter whole, and never waits however slow the rest is.
  const double reading =
      open_accounts_ > 0 ? 1 : share(last_closed_at_ - opened_at_, Clock::now() - opened_at_);
  const Seconds in_flight = times_.before_analysis + times_.classifying + times_.after_analysis;
  return {1 - reading * (1 - share(times_.waiting, times_.open)),
          share(times_.after_analysis, in_flight), share(times_.classifying, in_flight)};
}

bool InFlightLimiter::admits(const Balance& balance) const {
  const bool within_share = balance.held * open_accounts_ < limits_.frames;
  return balance.held == 0 || (within_share && frames_ < limits_.frames && bytes_ < limits_.bytes);
}

void InFlightLimiter::forget_if_settled(const Balance& balance) {
  if (balance.open || balance.held > 0) {
    return;
  }
  balances_.remove_if([&](const Balance& other) { return &other == &balance; });
  if (balances_.empty()) {
    emptied_.notify_all();
  }
}

}  // namespace saccade::pipeline
