#include "base/threads/interrupt_cores.h"

#include <gtest/gtest.h>
#include <sched.h>

#include <future>

namespace saccade {
namespace {

Cores all_but(int count, const Cores& left = {}) {
  Cores cores;
  for (int core = 0; core < count; ++core) {
    if (!left.contains(core)) {
      cores.insert(core);
    }
  }
  return cores;
}

// A machine whose process takes up each choice.
struct Machine {
  int count = 16;
  Cores allowed = all_but(count);
  CoreChoice choice{count};
  InterruptCounts counts;

  Cores after_a_second_of(const InterruptCounts& more) {
    for (const int core : all_but(count)) {
      counts[core] += 0;
    }
    allowed = choice.next(counts, 1, allowed).value_or(allowed);
    for (const auto& [core, taken] : more) {
      counts[core] += taken;
    }
    return allowed = choice.next(counts, 1, allowed).value_or(allowed);
  }
};

TEST(InterruptCores, CountsOnlyTheGpusInterruptsByEachCoresNumber) {
  const char* table =
      "       CPU0   CPU1   CPU3\n"
      " 24:    900      0      0  IO-APIC    4-edge      ttyS0\n"
      " 42:      0      5    700  PCI-MSIX-0000:00:06.0    0-edge      nvidia\n"
      " 43:     44      0      1  IO-APIC   16-fasteoi   nvidia, snd_hda_intel\n"
      "ERR:      0\n";
  EXPECT_EQ(count_gpu_interrupts(table), (InterruptCounts{{0, 44}, {1, 5}, {3, 701}}));
  EXPECT_EQ(count_gpu_interrupts(""), InterruptCounts{});
}

TEST(InterruptCores, LeavesTheBusyCoreAndFollowsTheInterrupts) {
  Machine machine{.counts = {{5, 1'000'000}}};
  EXPECT_EQ(machine.after_a_second_of({{3, 60}}), all_but(16));
  EXPECT_EQ(machine.after_a_second_of({{3, 4500}, {4, 20}}), all_but(16, {3}));
  EXPECT_EQ(machine.after_a_second_of({}), all_but(16, {3}));
  EXPECT_EQ(machine.after_a_second_of({{9, 4500}}), all_but(16, {9}));
}

TEST(InterruptCores, LeavesAtMostOneCoreInEight) {
  const InterruptCounts busy{{0, 2000}, {1, 4000}, {2, 3000}};
  EXPECT_EQ(Machine{7}.after_a_second_of(busy), all_but(7));
  EXPECT_EQ(Machine{8}.after_a_second_of(busy), all_but(8, {1}));
  EXPECT_EQ(Machine{16}.after_a_second_of(busy), all_but(16, {1, 2}));
  EXPECT_EQ(Machine{.choice = CoreChoice(4)}.after_a_second_of(busy), all_but(16));
}

TEST(InterruptCores, KeepsAnAffinityThatTheUserSetsBeforeOrLater) {
  EXPECT_EQ(Machine{.allowed = all_but(12)}.after_a_second_of({{3, 4500}}), all_but(12));
  Machine machine;
  machine.after_a_second_of({{3, 4500}});
  machine.allowed = all_but(16);
  EXPECT_EQ(machine.after_a_second_of({{3, 4500}}), all_but(16));
}

TEST(InterruptCores, ConfinesThreadsThatAreAlreadyRunning) {
  const Cores before = allowed_cores();
  const int core = *before.rbegin();
  std::promise<void> confined;
  std::future<int> count = std::async(std::launch::async, [&] {
    confined.get_future().wait();
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    return CPU_COUNT(&allowed);
  });
  confine_threads({core});
  confined.set_value();
  EXPECT_EQ(count.get(), 1);
  EXPECT_EQ(allowed_cores(), Cores{core});
  confine_threads(before);
  EXPECT_EQ(allowed_cores(), before);
}

}  // namespace
}  // namespace saccade
