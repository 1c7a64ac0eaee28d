#include "bench/tune/tune_search.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <utility>

#include "base/error.h"
#include "bench/source_error.h"
#include "bench/tune/tune.h"

namespace saccade::bench::tune {
namespace {

using video::DecoderChoice;

constexpr int automatic_lanes = 3;
const Abilities full_card{true, true, 16, automatic_lanes};
const Grid card_grid = plan_grid(full_card, {}, {});

enum class Bound { decoder, bus, compute };

// A pipeline on paper. Times are in milliseconds.
struct Machine {
  double card_decoding = 0;  // Frames a second.
  double cpu_decoding = 0;
  std::array<double, 4> upload{};  // For a frame, by transfer mode.
  double launch = 0;               // For a batch.
  double compute = 0;              // For a frame.
  double best_batch = 0;           // Larger ones fall out of the cache.
  double crowding = 0;             // What each further lane costs, as a share.

  double batch_time(const Setting& setting, double batch) const {
    const double spill = 1 + 0.1 * std::max(std::log2(batch / best_batch), 0.0);
    return (launch + batch * compute * spill) * (1 + crowding * (lanes_of(setting) - 1));
  }

  double upload_time(const Setting& setting) const {
    return setting.route.decoder == DecoderChoice::cpu
               ? upload.at(static_cast<std::size_t>(setting.route.transfer))
               : 0;
  }

  double throughput(const Setting& setting) const {
    const double batch = setting.batch > 0 ? setting.batch : 32;
    const double running = batch_time(setting, batch);
    const double copying = batch * upload_time(setting);
    const double cycle =
        std::max({running, copying, (running + copying + launch) / lanes_of(setting)});
    return std::min(setting.route.decoder == DecoderChoice::cpu ? cpu_decoding : card_decoding,
                    1000 * batch / cycle);
  }

  double p99(const Setting& setting, double load) const {
    const double busy = std::min(load / throughput(setting), 0.99);
    const double batch = setting.batch > 0 ? setting.batch : 1 + 31 * busy * busy;
    return (batch_time(setting, batch) + batch * upload_time(setting)) *
           (1 + busy / (1 - busy) / 4);
  }

  Reading best_within(const Setting& setting, double limit, double lightest, double noise) const {
    const double ceiling = throughput(setting);
    const auto offer = [&](double load) {
      return Reading{std::min(load, ceiling), p99(setting, load) * noise};
    };
    return highest_load(offer, std::max(lightest, 10.0), ceiling, limit);
  }

  static int lanes_of(const Setting& setting) {
    return setting.lanes > 0 ? setting.lanes : automatic_lanes;
  }
};

Machine random_machine(Bound bound, std::mt19937& random) {
  const auto between = [&](double low, double high) {
    return std::uniform_real_distribution(low, high)(random);
  };
  Machine machine{.card_decoding = between(20'000, 30'000),
                  .cpu_decoding = between(20'000, 30'000),
                  .launch = between(0.2, 1),
                  .compute = between(0.05, 0.1),
                  .best_batch = between(4, 40),
                  .crowding = between(0, 0.05)};
  for (double& time : machine.upload) {
    time = bound == Bound::bus ? between(0.15, 0.6) : between(0.03, 0.1);
  }
  if (bound == Bound::decoder) {
    machine.card_decoding = between(1000, 4000);
    machine.cpu_decoding = between(1000, 4000);
  } else if (bound == Bound::bus) {
    machine.card_decoding = between(300, 900);
  } else {
    machine.compute = between(0.3, 2);
  }
  return machine;
}

// Each measurement takes a second.
struct FakeMeter {
  std::function<Reading(const Setting&, double)> read;
  double seconds = 60;

  Meter meter() {
    return {[this](const Setting& setting, double of_interest) {
              --seconds;
              return read(setting, of_interest);
            },
            [this] { return seconds; }};
  }
};

template <typename Rate>
double best_of_all(const Rate& rate) {
  double best = 0;
  for (const Setting& setting : card_grid.settings()) {
    best = std::max(best, rate(setting));
  }
  return best;
}

class SimulatedMachines : public testing::TestWithParam<Bound> {};

TEST_P(SimulatedMachines, PickIsWithinFivePercentOfTheBestThroughput) {
  int misses = 0;
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    const Machine machine = random_machine(GetParam(), random);
    std::normal_distribution noise(1.0, 0.01);
    FakeMeter fake{[&](const Setting& setting, double) {
      return Reading{machine.throughput(setting) * noise(random)};
    }};
    const Search found = search(card_grid, {}, fake.meter());
    const double share = machine.throughput(found.pick.value().setting) /
                         best_of_all([&](const Setting& any) { return machine.throughput(any); });
    EXPECT_GE(share, 0.9) << "seed " << seed;
    EXPECT_GE(fake.seconds, 0);
    EXPECT_LT(found.tried.size(), card_grid.settings().size() / 2);
    misses += share < 0.95 ? 1 : 0;
  }
  EXPECT_LE(misses, 2);
}

TEST_P(SimulatedMachines, PickCarriesNearlyTheMostUnderALatencyLimit) {
  int misses = 0;
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    const Machine machine = random_machine(GetParam(), random);
    const double limit = machine.p99({}, 10) * std::uniform_real_distribution(2.0, 20.0)(random);
    std::normal_distribution noise(1.0, 0.02);
    FakeMeter fake{[&](const Setting& setting, double of_interest) {
      return machine.best_within(setting, limit, of_interest, noise(random));
    }};
    const auto truth = [&](const Setting& any) {
      return machine.best_within(any, limit, 0, 1).rate;
    };
    const double share =
        truth(search(card_grid, {}, fake.meter()).pick.value().setting) / best_of_all(truth);
    EXPECT_GE(share, 0.85) << "seed " << seed;
    misses += share < 0.95 ? 1 : 0;
  }
  EXPECT_LE(misses, 6);
}

INSTANTIATE_TEST_SUITE_P(Tune, SimulatedMachines,
                         testing::Values(Bound::decoder, Bound::bus, Bound::compute));

TEST(TuneSearch, TiesWithinNoiseGoToTheDefaults) {
  int kept = 0;
  for (unsigned seed = 0; seed < 100; ++seed) {
    std::mt19937 random(seed);
    std::normal_distribution rate(1000.0, 10.0);
    FakeMeter fake{[&](const Setting&, double) { return Reading{rate(random)}; }};
    kept += search(card_grid, {}, fake.meter()).pick.value().setting == Setting{} ? 1 : 0;
  }
  EXPECT_GE(kept, 95);
}

TEST(TuneSearch, OneLuckyTrialDoesNotWin) {
  bool lucky = true;
  FakeMeter fake{[&](const Setting& setting, double) {
    if (setting == Setting{.batch = 4}) {
      return Reading{std::exchange(lucky, false) ? 1500.0 : 500.0};
    }
    return Reading{setting == Setting{} ? 1000.0 : 700.0};
  }};
  EXPECT_EQ(search(card_grid, {}, fake.meter()).pick.value().setting, Setting{});
}

TEST(TuneSearch, SkipsWhatDoesNotFitAndKeepsTheReason) {
  FakeMeter fake{[](const Setting& setting, double) {
    if (setting.batch == 0 || setting.batch > 4) {
      throw UsageError("too large");
    }
    return Reading{100.0 * setting.batch};
  }};
  const Search found = search(card_grid, {}, fake.meter());
  EXPECT_EQ(found.pick.value().setting, Setting{.batch = 4});
  EXPECT_EQ(found.tried.front().problem, "too large");
}

TEST(TuneSearch, PicksNothingWhenNothingRuns) {
  FakeMeter fake{[](const Setting&, double) -> Reading { throw Error("broken"); }};
  EXPECT_FALSE(search(card_grid, {}, fake.meter()).pick);
}

TEST(TuneSearch, GivesTheLowestLatencyWhenNothingMeetsTheLimit) {
  FakeMeter fake{[](const Setting& setting, double) {
    return Reading{0, (setting.batch == 1 ? 5.0 : 9.0) + (setting.lanes == 1 ? 0 : 1)};
  }};
  const Candidate pick = search(card_grid, {}, fake.meter()).pick.value();
  EXPECT_EQ(pick.setting, (Setting{1, 1}));
  EXPECT_EQ(pick.rate(), 0);
}

TEST(TuneSearch, SettlesForALighterLoadWhenTheFirstCannotBeRepeated) {
  bool lucky = true;
  FakeMeter fake{[&](const Setting&, double of_interest) {
    const double reached = std::exchange(lucky, false) ? 1000 : 500;
    return Reading{reached >= of_interest ? reached : 0, 5};
  }};
  EXPECT_EQ(search(card_grid, {}, fake.meter()).pick.value().rate(), 500);
}

TEST(TuneSearch, StopsInTimeAndSaysSo) {
  FakeMeter fake{[](const Setting&, double) { return Reading{100}; }, 8};
  EXPECT_TRUE(search(card_grid, {}, fake.meter()).cut_short);
  EXPECT_GE(fake.seconds, 0);
}

TEST(TuneSearch, KeepsAPresentSettingThatBeatsTheGrid) {
  FakeMeter fake{
      [](const Setting& setting, double) { return Reading{setting.batch == 64 ? 200.0 : 100.0}; }};
  EXPECT_EQ(search(card_grid, {.batch = 64}, fake.meter()).pick.value().setting,
            Setting{.batch = 64});
}

TEST(TuneSearch, NeverLeavesThePresentSettingForOneThatIsNoFaster) {
  for (const double others : {980.0, 1000.0, 1010.0}) {
    const Setting present{32, 4};
    FakeMeter fake{[&](const Setting& setting, double) {
      return Reading{setting == present ? 1000 : others};
    }};
    EXPECT_EQ(search(card_grid, present, fake.meter()).pick.value().setting, present) << others;
  }
}

TEST(TuneSweep, FindsAPeakThatThePickMissed) {
  const Setting peak{4, 1, {DecoderChoice::cpu, Memory::mapped}};
  FakeMeter fake{
      [&](const Setting& setting, double) { return Reading{setting == peak ? 125.0 : 100.0}; },
      999};
  const Sweep all = sweep(card_grid, {}, fake.meter(), fake.meter());
  EXPECT_EQ(all.tried.size(), 120U);
  EXPECT_EQ(all.best, peak);
  EXPECT_DOUBLE_EQ(all.share_of_best, 0.8);
}

TEST(HighestLoad, FindsWhereLatencyCrossesTheLimit) {
  const auto offer = [](double load) { return Reading{load, load / 100}; };
  const Reading best = highest_load(offer, 25, 5000, 7);
  EXPECT_LE(best.rate, 700);
  EXPECT_GE(best.rate, 700 / 1.03);
  EXPECT_EQ(highest_load(offer, 25, 5000, 0.1).rate, 0);
}

TEST(HighestLoad, RefusesALoadThatIsNotKeptUpWhateverItsLatency) {
  const auto offer = [](double load) { return Reading{std::min(load, 300.0), 1}; };
  EXPECT_NEAR(highest_load(offer, 25, 5000, 7).rate, 300, 10);
}

TEST(TuneGrid, LeavesOutWhatTheMachineLacksAndWhatIsHeld) {
  const Grid on_cpu = plan_grid({false, false, 4, 4}, {}, {});
  EXPECT_EQ(on_cpu.lanes, (std::vector{0, 1, 2}));
  EXPECT_EQ(on_cpu.settings().size(), 3U);

  const Grid without_nvdec = plan_grid({true, false, 4, 3}, {}, {});
  EXPECT_EQ(without_nvdec.routes.size(), 4U);
  EXPECT_EQ(without_nvdec.defaults().route, (DecodePath{DecoderChoice::cpu, Memory::pinned}));
  EXPECT_EQ(plan_grid({false, false, 4, 4}, {.lanes = 4}, {}).lanes, (std::vector{4, 1, 2}));

  const Setting current{8, 2, {DecoderChoice::cpu, Memory::mapped}};
  EXPECT_EQ(plan_grid(full_card, current, {true, true, true, true}).settings(),
            std::vector{current});
}

TEST(TuneSearchEnds, OnceStoppedAndPicksAmongWhatWasMeasured) {
  int measured = 0;
  const Meter meter{[&](const Setting&, double) { return Reading{100.0 * ++measured}; },
                    [] { return 60.0; }, [&] { return measured == 3; }};
  const Search found = search(card_grid, card_grid.defaults(), meter);
  EXPECT_EQ(measured, 3);
  EXPECT_EQ(found.pick.value().rate(), 300);
}

TEST(TuneSearchEnds, AtASourceThatFails) {
  const Meter meter{[](const Setting&, double) -> Reading { throw SourceError("cut.mp4"); },
                    [] { return 60.0; }};
  EXPECT_THROW(search(card_grid, card_grid.defaults(), meter), SourceError);
}

}  // namespace
}  // namespace saccade::bench::tune
