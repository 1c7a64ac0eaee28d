#include "bench/tune/tune_rate.h"

#include <atomic>
#include <chrono>
#include <future>
#include <vector>

namespace saccade::bench::tune {

double calls_per_second(std::size_t threads, double seconds,
                        const std::function<void(std::size_t thread)>& work) {
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;
  const auto warm_at = Clock::now() + Seconds(seconds / 4);
  const auto stop_at = warm_at + Seconds(seconds);
  std::atomic<std::size_t> finished = 0;
  const auto time_thread = [&](std::size_t thread) {
    do {
      work(thread);
    } while (Clock::now() < warm_at);
    const auto start = Clock::now();
    double calls = 0;
    do {
      work(thread);
      ++calls;
    } while (Clock::now() < stop_at);
    return calls / Seconds(Clock::now() - start).count();
  };
  const auto run_thread = [&](std::size_t thread) {
    double rate = 0;
    try {
      rate = time_thread(thread);
    } catch (...) {
      ++finished;
      throw;
    }
    // A thread that left early would speed up those that are still being timed.
    ++finished;
    while (finished < threads) {
      work(thread);
    }
    return rate;
  };

  std::vector<std::future<double>> rates;
  try {
    for (std::size_t thread = 0; thread < threads; ++thread) {
      rates.push_back(std::async(std::launch::async, run_thread, thread));
    }
  } catch (...) {
    finished = threads;
    throw;
  }
  double total = 0;
  for (std::future<double>& rate : rates) {
    total += rate.get();
  }
  return total;
}

}  // namespace saccade::bench::tune
