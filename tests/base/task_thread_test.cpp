#include "base/threads/task_thread.h"

#include <gtest/gtest.h>

#include <latch>
#include <stdexcept>
#include <string>

namespace saccade {
namespace {

using namespace std::chrono_literals;

TEST(TaskThread, BoundsAndPrefersUrgentTasksAndKeepsAllOthers) {
  std::latch started(1);
  std::latch stuck(1);
  std::string order;
  TaskThread thread(50ms, 10);
  thread.post({[&] {
    started.count_down();
    stuck.wait();
  }});
  started.wait();
  const auto token = std::make_shared<int>();
  for (int task = 0; task < 4; ++task) {
    EXPECT_TRUE(thread.post({[&] { order += 'f'; }, WhenFull::wait, 100, token}));
    EXPECT_EQ(thread.post({[&] { order += 'c'; }, WhenFull::drop, 4}), task < 2);
  }
  EXPECT_EQ(token.use_count(), 5);
  stuck.count_down();
  ASSERT_TRUE(thread.wait_until_idle(60s));
  EXPECT_EQ(order, "ccffff");
  EXPECT_EQ(token.use_count(), 1);
}

TEST(TaskThread, LetsGoOfItsHoldsWhenAbandonedThoughATaskIsStuck) {
  const auto started = std::make_shared<std::latch>(1);
  const auto stuck = std::make_shared<std::latch>(1);
  const auto token = std::make_shared<int>();
  TaskThread thread(50ms, 10);
  const auto stick = [started, stuck] {
    started->count_down();
    stuck->wait();
  };
  thread.post({stick, WhenFull::wait, 0, token});
  thread.post({[] { ADD_FAILURE() << "it was given up"; }, WhenFull::wait, 0, token});
  started->wait();
  thread.abandon(1ms);
  EXPECT_EQ(token.use_count(), 1);
  EXPECT_FALSE(thread.post({[] {}}));
  stuck->count_down();
}

TEST(TaskThread, FinishesWhatItsTasksPostAndThenTakesNoMore) {
  std::string order;
  TaskThread thread;
  thread.post({[&] {
    thread.close();
    order += thread.is_own_thread() ? "first" : "elsewhere";
    thread.post({[&] { order += " second"; }});
  }});
  thread.finish();
  EXPECT_EQ(order, "first second");
  EXPECT_FALSE(thread.post({[] {}}));
}

TEST(TaskThread, KeepsAFaultAndDropsTheLaterTasks) {
  const auto token = std::make_shared<int>();
  TaskThread thread;
  thread.post({[] { throw std::range_error("first"); }});
  thread.post({.run = [] { ADD_FAILURE() << "it came after a fault"; }, .token = token});
  ASSERT_TRUE(thread.wait_until_idle(60s));
  EXPECT_EQ(token.use_count(), 1);
  EXPECT_THROW(thread.rethrow(), std::range_error);
}

TEST(TaskThread, RingsOnlyItsLatestAlarmAndOnlyAfterTheWaitingTasks) {
  std::string order;
  std::latch rung(1);
  TaskThread thread;
  thread.post({[&] {
    const auto now = std::chrono::steady_clock::now();
    thread.set_alarm(now, [&] { order += "replaced "; });
    thread.set_alarm(now + 1ms, [&] {
      order += "alarm";
      thread.set_alarm(std::chrono::steady_clock::now() + 1h, [&] { order += " late"; });
      rung.count_down();
    });
    thread.post({[&] { order += "task "; }});
  }});
  rung.wait();
  thread.finish();
  EXPECT_EQ(order, "task alarm");
}

}  // namespace
}  // namespace saccade
