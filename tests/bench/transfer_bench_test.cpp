#include "bench/transfer/transfer_bench.h"

#include <gmock/gmock.h>

#include <algorithm>

#include "base/error.h"
#include "bench/fake_bus.h"
#include "bench/report/report_format.h"
#include "bench/transfer/transfer_meter.h"

namespace saccade::bench {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::Not;
using testing::Pair;

template <typename Item>
const Item& keyed(const std::vector<Item>& items, const std::string& key) {
  return items.at(std::ranges::find(items, key, &Item::key) - items.begin());
}

class TransferBench : public testing::Test {
 protected:
  void measure() { report = measure_transfer(bus, card, 4); }

  const Figure& figure(const char* table, const char* line, const char* key) const {
    return keyed(keyed(keyed(report.tables, table).lines, line).figures, key);
  }

  FakeBus bus;
  gpu::Device card = fake_card();
  Report report;
};

TEST_F(TransferBench, FindsEachPeakAndTheSmallestSizeNearIt) {
  measure();
  EXPECT_NEAR(median(figure("peak", "pinned", "up")), 50, 0.1);
  EXPECT_NEAR(median(figure("peak", "pageable", "down")), 16, 0.1);
  EXPECT_NEAR(median(figure("peak", "managed_prefetch", "up")), 40, 0.1);
  EXPECT_NEAR(median(figure("peak", "managed_faults", "up")), 8, 0.1);
  // The fixed cost is a tenth of a copy at 900 kB and 50 GB/s, and at 180 kB and 10 GB/s.
  EXPECT_EQ(median(figure("peak", "pinned", "up_90_percent_kib")), 1024);
  EXPECT_EQ(median(figure("peak", "pageable", "up_90_percent_kib")), 256);
  EXPECT_EQ(keyed(report.tables, "up").lines.front().label, "4 KiB");
  EXPECT_EQ(keyed(report.tables, "down").lines.back().label, "256 MiB");
  EXPECT_NEAR(median(figure("both_ways", "pinned_in_turn", "bandwidth")), 50, 0.1);
  EXPECT_GT(median(figure("streams", "4", "pinned_up")),
            median(figure("streams", "1", "pinned_up")));
  EXPECT_EQ(report.answer,
            "Pinned memory moves 49.9 GB/s up to the card and 47.9 GB/s down, or 89.9 GB/s both "
            "ways at once. Copies of 1 MiB reach 90% of that upload speed. Pageable memory uploads "
            "5.0 times slower, so keep pipeline.transfer: pinned.");
  EXPECT_THAT(report.conditions,
              Contains(Pair("pcie", "generation 5 x16, at most 63.0 GB/s each way")));
  EXPECT_THAT(report.conditions, Contains(Pair("copy_engines", "3")));
  EXPECT_THAT(report.notes, Not(Contains(HasSubstr("Not measured"))));
}

TEST_F(TransferBench, ALuckySizeDoesNotSetAModesRate) {
  bus.on_open = [&](const gpu::Traffic& traffic) {
    bus.slowdown = traffic.bytes == mebibyte || traffic.bytes == largest_copy ? 0.5 : 1;
  };
  measure();
  EXPECT_NEAR(median(figure("up", "1048576", "pageable")), 20, 0.5);
  EXPECT_NEAR(median(figure("peak", "pageable", "up")), 10, 0.1);
  EXPECT_NEAR(median(figure("peak", "pinned", "down")), 48, 0.1);
  EXPECT_EQ(median(figure("peak", "pageable", "up_90_percent_kib")), 256);
  EXPECT_THAT(report.notes, Contains(HasSubstr("median of its three largest sizes")));
}

TEST_F(TransferBench, SizesShrinkToFitASmallCard) {
  bus.free = 50 * mebibyte;
  bus.pcie = {3, 4, 16};
  bus.on_open = [&](const gpu::Traffic& traffic) {
    EXPECT_LE(2 * traffic.total_bytes(), bus.free);
  };
  measure();
  EXPECT_EQ(keyed(report.tables, "up").lines.back().label, "8 MiB");
  EXPECT_THAT(report.notes, Contains(HasSubstr("Sizes stop at 8 MiB")));
  EXPECT_THAT(report.notes, Contains(HasSubstr("4 of its 16 PCIe lanes")));
}

TEST_F(TransferBench, ARefusedModeIsNeverTriedAndItsReasonIsNoted) {
  card.concurrent_managed_access = false;
  bus.on_open = [](const gpu::Traffic& traffic) {
    EXPECT_NE(traffic.options.mode, Memory::managed);
  };
  measure();
  EXPECT_TRUE(figure("peak", "managed_faults", "up").samples.empty());
  EXPECT_THAT(report.notes, Contains(HasSubstr("transfer managed cannot be used")).Times(1));
}

TEST_F(TransferBench, AFailureStopsOnlyItsOwnCurve) {
  bus.on_open = [](const gpu::Traffic& traffic) {
    if (traffic.options.mode == Memory::pinned) {
      throw Error("cannot pin");
    }
  };
  measure();
  EXPECT_NEAR(median(figure("peak", "mapped", "down")), 45, 0.1);
  EXPECT_THAT(report.answer, HasSubstr("could not be measured"));
  EXPECT_THAT(report.notes, Contains("Not measured: pinned, up, 4 KiB: cannot pin."));
  EXPECT_THAT(report.conditions, Contains(Pair("pcie", "unknown")));
}

TEST_F(TransferBench, ASlowBusSkipsTheSizesThatWouldTakeTooLong) {
  bus.slowdown = 10;
  measure();
  EXPECT_FALSE(figure("up", "16777216", "pageable").samples.empty());
  EXPECT_TRUE(figure("up", "67108864", "pageable").samples.empty());
  EXPECT_FALSE(figure("up", "67108864", "pinned").samples.empty());
  EXPECT_THAT(report.notes, Contains(HasSubstr("pageable, up, from 64 MiB")));
  EXPECT_THAT(keyed(report.tables, "both_ways").title, testing::StartsWith("16 MiB"));
}

TEST(BandwidthMeter, LeavesOutTheWarmUpAndRepeatsOnlyWhileThereIsTime) {
  FakeBus bus;
  const gpu::Traffic traffic{.bytes = largest_copy};
  const std::vector<double> hurried =
      BandwidthMeter(0, 1).measure(*bus.open(traffic), largest_copy);
  EXPECT_EQ(hurried.size(), BandwidthMeter::fewest_repeats);
  EXPECT_THAT(hurried, testing::Each(testing::DoubleNear(50, 0.1)));
  EXPECT_EQ(BandwidthMeter(600, 1).measure(*bus.open(traffic), largest_copy).size(),
            BandwidthMeter::most_repeats);
}

}  // namespace
}  // namespace saccade::bench
