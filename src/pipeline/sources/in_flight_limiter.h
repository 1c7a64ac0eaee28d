#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

namespace saccade::pipeline {

using Clock = std::chrono::steady_clock;

struct InFlightLimits {
  std::size_t frames = 1;
  std::size_t bytes = ~std::size_t{0};
};

// The limit on frames in flight. A source takes a ticket for each frame, and the ticket returns
// when the last sink is done with the result, so no queue in between needs a limit. A pipeline's
// files share one limit, and each camera has its own. Tickets and accounts keep it alive.
//
// The accounts share the limits equally: one alone may use them all. An account with nothing in
// flight always gets a ticket, so none can starve, and the limits are passed by at most one frame
// for each.
class InFlightLimiter {
  struct Balance {
    std::size_t held = 0;
    bool open = true;
    bool interrupted = false;
    Clock::duration waited{};
    std::condition_variable returned;
  };

 public:
  class Ticket {
   public:
    Ticket(std::shared_ptr<InFlightLimiter> limiter, Balance& balance)
        : limiter_(std::move(limiter)), balance_(balance) {}
    ~Ticket();
    Ticket(const Ticket&) = delete;
    Ticket& operator=(const Ticket&) = delete;

    // Counts the frame's memory, once that is known.
    void charge(std::size_t bytes);

    void mark_analysed() { analysed_at_ = Clock::now(); }
    void mark_classifying(Clock::duration waited) { classifying_ = waited; }

   private:
    const std::shared_ptr<InFlightLimiter> limiter_;
    Balance& balance_;
    std::size_t bytes_ = 0;
    Clock::time_point charged_at_;
    std::optional<Clock::time_point> analysed_at_;
    Clock::duration classifying_{};
  };

  // One source thread's share. Its tickets may outlive it.
  class Account {
   public:
    explicit Account(std::shared_ptr<InFlightLimiter> limiter);
    ~Account();
    Account(const Account&) = delete;
    Account& operator=(const Account&) = delete;

    // Waits for room, and until fewer than `most` of its own are out. Null once it is interrupted.
    std::shared_ptr<Ticket> wait_for_ticket(std::size_t most = ~std::size_t{0});

    // Null when there is no room now.
    std::shared_ptr<Ticket> try_ticket();

    void wait_until_settled();

    // Safe on any thread.
    void interrupt();

   private:
    std::shared_ptr<Ticket> issue();

    const std::shared_ptr<InFlightLimiter> limiter_;
    Balance* balance_;
    Clock::time_point opened_at_ = Clock::now();
  };

  // Where frames pile up, as in Statistics. Complete once the limiter is empty.
  struct Shares {
    double held_back = 0;
    double after_analysis = 0;
    double classifying = 0;
  };

  explicit InFlightLimiter(InFlightLimits limits) : limits_(limits) {}

  // Whether, within that time, every account has closed and every ticket has returned.
  bool wait_until_empty(std::chrono::milliseconds timeout);

  Shares shares() const;

 private:
  using Seconds = std::chrono::duration<double>;

  // Summed over the accounts that have closed, or the tickets that have returned.
  struct Times {
    Seconds open{};
    Seconds waiting{};
    Seconds before_analysis{};
    Seconds classifying{};
    Seconds after_analysis{};
  };

  bool admits(const Balance& balance) const;
  void forget_if_settled(const Balance& balance);

  const InFlightLimits limits_;
  const Clock::time_point opened_at_ = Clock::now();
  mutable std::mutex mutex_;
  std::condition_variable emptied_;
  std::list<Balance> balances_;
  std::size_t open_accounts_ = 0;
  std::size_t frames_ = 0;
  std::size_t bytes_ = 0;
  Times times_;
  Clock::time_point last_closed_at_ = opened_at_;
};

}  // namespace saccade::pipeline
