#include "sink/remote/sender.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace saccade::sink {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds shortest_pause = 100ms;
constexpr std::chrono::milliseconds longest_pause = 5s;
constexpr std::chrono::milliseconds keep_alive_interval = 200ms;

}  // namespace

Sender::Sender(std::string name, std::weak_ptr<Spool> spool, std::filesystem::path refused_path,
               std::shared_ptr<Drops> drops)
    : name_(std::move(name)),
      spool_(std::move(spool)),
      refused_path_(std::move(refused_path)),
      drops_(std::move(drops)),
      trouble_(name_) {}

void Sender::work(Transport& transport) {
  while (!stopping_) {
    try {
      take_turn(transport);
    } catch (const Busy& error) {
      complain(error.what());
      back_off(error.pause());
    } catch (const Error& error) {
      complain(error.what());
      back_off(0ms);
    }
  }
}

void Sender::stop() {
  stopping_ = true;
  wake();
}

void Sender::wake() {
  {
    const std::lock_guard lock(mutex_);
    woken_ = true;
    if (std::exchange(idle_, false)) {
      progress_at_ = Clock::now();
    }
  }
  changed_.notify_one();
}

Clock::duration Sender::stalled_for() const {
  const std::lock_guard lock(mutex_);
  return idle_ ? Clock::duration{} : Clock::now() - progress_at_;
}

void Sender::confirm(std::size_t count) {
  const std::shared_ptr<Spool> spool = spool_.lock();
  if (spool && count > 0) {
    delivered_ += static_cast<std::int64_t>(count);
    trouble_.clear();
    spool->pop(count);
    unconfirmed_ -= count;
    suspects_ -= std::min(suspects_, count);
    note_progress();
  }
}

void Sender::complain(const std::string& cause) {
  if (!stopping_) {
    trouble_.report(fmt::format("{}: {}", name_, cause));
  }
}

void Sender::take_turn(Transport& transport) {
  const std::vector<Message> messages = peek(suspects_ > 0 ? 1 : transport.window());
  if (messages.empty()) {
    if (!stopping_ && transport.keep_alive(*this)) {
      trouble_.clear();
      pause_ = 0ms;
    }
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, keep_alive_interval, [this] { return woken_ || stopping_; });
    return;
  }
  unconfirmed_ = messages.size();
  try {
    transport.send(messages, *this);
  } catch (const Refusal& refusal) {
    if (messages.size() == 1) {
      refuse(messages.front(), refusal.what());
    } else {
      suspects_ = unconfirmed_;
    }
  }
}

std::vector<Message> Sender::peek(std::size_t most) {
  {
    const std::lock_guard lock(mutex_);
    woken_ = false;
  }
  const std::shared_ptr<Spool> spool = spool_.lock();
  if (!spool) {
    return {};
  }
  Spool::Front front = spool->peek(most);
  drops_->add(front.damaged, "they were damaged or deleted in the spool");
  const std::lock_guard lock(mutex_);
  woken_ |= front.damaged > 0;
  idle_ = front.messages.empty() && !woken_;
  return std::move(front.messages);
}

void Sender::note_progress() {
  pause_ = 0ms;
  const std::lock_guard lock(mutex_);
  progress_at_ = Clock::now();
}

void Sender::refuse(const Message& message, const std::string& cause) {
  if (const std::shared_ptr<Spool> spool = spool_.lock()) {
    spool->set_aside(message);
    drops_->add(1, fmt::format("{}; refused records are in {}", cause, refused_path_.string()));
    trouble_.clear();
    spool->pop(1);
    suspects_ = 0;
    note_progress();
  }
}

// With jitter, so that a fleet does not return to a broker all at once.
void Sender::back_off(std::chrono::milliseconds at_least) {
  pause_ = std::clamp(pause_ * 2, shortest_pause, longest_pause);
  const std::chrono::milliseconds jittered(
      std::uniform_int_distribution(pause_.count() / 2, pause_.count())(random_));
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, std::max(jittered, at_least), [this] { return stopping_.load(); });
}

}  // namespace saccade::sink
