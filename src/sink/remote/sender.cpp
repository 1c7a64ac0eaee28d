#include "sink/remote/sender.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/log.h"

namespace saccade::sink {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds shortest_pause = 100ms;
constexpr std::chrono::milliseconds longest_pause = 5s;
constexpr std::chrono::milliseconds keep_alive_interval = 200ms;

// How far one acceptance vouches for a receiver, which may break again while earlier messages are
// being retried. Past either, it takes another probe.
constexpr int most_set_aside_in_a_row = 200;
constexpr auto longest_trust = 60s;

// While no more than these are waiting, a new one is tried at once, as it may be the first good
// one.
constexpr std::int64_t few_messages = 8;

}  // namespace

Sender::Sender(std::string name, std::filesystem::path refused_path, std::shared_ptr<Drops> drops)
    : name_(std::move(name)),
      refused_path_(std::move(refused_path)),
      drops_(std::move(drops)),
      trouble_(name_) {}

void Sender::work(Transport& transport) {
  wait_for_spool();
  wait_until_ready(transport);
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

void Sender::attach(std::weak_ptr<Spool> spool) {
  {
    const std::lock_guard lock(mutex_);
    spool_ = std::move(spool);
    attached_ = true;
    progress_at_ = Clock::now();
  }
  changed_.notify_one();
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
  if (!spool || count == 0) {
    return;
  }
  delivered_ += static_cast<std::int64_t>(count);
  trouble_.clear();
  refused_ = false;
  accepted_at_ = Clock::now();
  set_aside_since_ = 0;
  if (probe_) {
    accepted_.push_back(*probe_);
    note_progress();
  } else {
    unconfirmed_ -= count;
    pop(*spool, count);
  }
}

void Sender::complain(const std::string& cause) {
  if (!stopping_) {
    trouble_.report(fmt::format("{}: {}", name_, cause));
  }
}

void Sender::wait_for_spool() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return attached_ || stopping_; });
}

void Sender::wait_until_ready(const Transport& transport) {
  while (!stopping_) {
    const std::optional<std::string> lack = transport.lack();
    if (!lack) {
      trouble_.clear();
      note_progress();
      return;
    }
    complain(*lack);
    back_off(0ms);
  }
}

void Sender::take_turn(Transport& transport) {
  probe_.reset();
  const std::vector<Message> messages = peek(suspects_ > 0 || refused_ ? 1 : transport.window());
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
      handle_refusal(transport, messages.front(), refusal.what());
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
  // A probe that was accepted is not sent again.
  const auto probe = std::ranges::find_first_of(front.messages, accepted_);
  const bool passes_over = probe != front.messages.end() && probe == front.messages.begin();
  if (passes_over) {
    accepted_.erase(std::ranges::find(accepted_, *probe));
    pop(*spool, 1);
  }
  front.messages.erase(probe, front.messages.end());
  if (spool->size().messages == 0) {
    accepted_.clear();
  }
  const std::lock_guard lock(mutex_);
  woken_ |= front.damaged > 0 || passes_over;
  idle_ = front.messages.empty() && !woken_;
  return std::move(front.messages);
}

void Sender::pop(Spool& spool, std::size_t count) {
  spool.pop(count);
  suspects_ -= std::min(suspects_, count);
  probes_ = {};
  note_progress();
}

void Sender::note_progress() {
  pause_ = 0ms;
  const std::lock_guard lock(mutex_);
  progress_at_ = Clock::now();
}

void Sender::handle_refusal(Transport& transport, const Message& message,
                            const std::string& cause) {
  if (has_proved_itself()) {
    set_aside(message, cause);
    return;
  }
  refused_ = true;
  const std::int64_t waiting = messages_waiting();
  if (!probe(transport, waiting)) {
    complain(cause + "; nothing is set aside until it accepts a later record");
    back_off(0ms, waiting <= few_messages);
  }
}

bool Sender::has_proved_itself() const {
  return !accepted_.empty() && set_aside_since_ < most_set_aside_in_a_row &&
         Clock::now() - accepted_at_ < longest_trust;
}

std::int64_t Sender::messages_waiting() const {
  const std::shared_ptr<Spool> spool = spool_.lock();
  return spool ? spool->size().messages : 0;
}

// True when one was accepted.
bool Sender::probe(Transport& transport, std::int64_t waiting) {
  for (const std::int64_t place : probes_.next_round(waiting)) {
    if (const std::shared_ptr<Spool> spool = spool_.lock(); spool && !stopping_) {
      probe_ = spool->peek_at(place);
    } else {
      return false;
    }
    if (!probe_ || std::ranges::count(accepted_, *probe_) > 0) {
      continue;
    }
    try {
      transport.send({&*probe_, 1}, *this);
      return !refused_;
    } catch (const Refusal& refusal) {
      log::debug("{}: a probe was refused too: {}", name_, refusal.what());
    }
  }
  return false;
}

void Sender::set_aside(const Message& message, const std::string& cause) {
  if (const std::shared_ptr<Spool> spool = spool_.lock()) {
    spool->set_aside(message);
    drops_->add(1, fmt::format("{}; refused records are in {}", cause, refused_path_.string()));
    trouble_.clear();
    ++set_aside_since_;
    pop(*spool, 1);
    // Bad messages often come together.
    suspects_ = 1;
  }
}

// With jitter, so that a fleet does not return to a broker all at once.
void Sender::back_off(std::chrono::milliseconds at_least, bool until_woken) {
  pause_ = std::clamp(pause_ * 2, shortest_pause, longest_pause);
  const std::chrono::milliseconds jittered(
      std::uniform_int_distribution(pause_.count() / 2, pause_.count())(random_));
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, std::max(jittered, at_least),
                    [&] { return stopping_ || (until_woken && woken_); });
}

}  // namespace saccade::sink
