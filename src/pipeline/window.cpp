#include "pipeline/window.h"

namespace saccade::pipeline {

Window::Ticket::~Ticket() {
  // Notifying under the lock keeps the window alive: its owner may go once it is empty.
  const std::lock_guard lock(window_.mutex_);
  --window_.frames_;
  window_.bytes_ -= bytes_;
  --balance_.held;
  // An account that waits has a ticket out, so its own returns are enough to wake it.
  balance_.returned.notify_one();
  window_.forget_if_settled(balance_);
}

void Window::Ticket::charge(std::size_t bytes) {
  const std::lock_guard lock(window_.mutex_);
  bytes_ += bytes;
  window_.bytes_ += bytes;
}

Window::Account::Account(Window& window) : window_(window) {
  const std::lock_guard lock(window_.mutex_);
  balance_ = &window_.balances_.emplace_back();
  ++window_.open_accounts_;
}

Window::Account::~Account() {
  const std::lock_guard lock(window_.mutex_);
  balance_->open = false;
  --window_.open_accounts_;
  window_.forget_if_settled(*balance_);
}

std::shared_ptr<Window::Ticket> Window::Account::wait_for_ticket() {
  std::unique_lock lock(window_.mutex_);
  balance_->returned.wait(lock, [&] { return window_.admits(*balance_); });
  auto ticket = std::make_shared<Ticket>(window_, *balance_);
  ++balance_->held;
  ++window_.frames_;
  return ticket;
}

void Window::Account::wait_until_settled() {
  std::unique_lock lock(window_.mutex_);
  balance_->returned.wait(lock, [&] { return balance_->held == 0; });
}

bool Window::wait_until_empty(std::chrono::milliseconds timeout) {
  std::unique_lock lock(mutex_);
  return emptied_.wait_for(lock, timeout, [&] { return balances_.empty(); });
}

bool Window::admits(const Balance& balance) const {
  const bool within_share = balance.held * open_accounts_ < limits_.frames;
  return balance.held == 0 || (within_share && frames_ < limits_.frames && bytes_ < limits_.bytes);
}

void Window::forget_if_settled(const Balance& balance) {
  if (balance.open || balance.held > 0) {
    return;
  }
  balances_.remove_if([&](const Balance& other) { return &other == &balance; });
  if (balances_.empty()) {
    emptied_.notify_all();
  }
}

}  // namespace saccade::pipeline
