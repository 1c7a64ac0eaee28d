#include <gtest/gtest.h>

#include <set>

#include "base/error.h"
#include "bench/tune/tune_report.h"
#include "bench/tune/tune_sources.h"
#include "support/temporary_folder.h"

namespace saccade::bench::tune {
namespace {

class ThreeFrames final : public video::Reader {
 public:
  std::optional<Frame> next() override {
    return given_ < 3 ? std::optional(Frame{.index = given_++}) : std::nullopt;
  }
  std::optional<double> progress() const override { return std::nullopt; }
  double frame_rate() const override { return 30; }

 private:
  std::int64_t given_ = 0;
};

TEST(OpenSources, CarryOnFromOneLoanToTheNextAndStartAgainAtTheirEnds) {
  int opened = 0;
  const std::vector<pipeline::SourceOptions> sources{{"door", "door.mp4", 10}};
  OpenSources open(sources, 2, [&](const video::ReaderOptions& options) {
    ++opened;
    EXPECT_EQ(options.fps, 10);
    return std::make_unique<ThreeFrames>();
  });
  EXPECT_EQ(open.frame_rate(), 30);
  EXPECT_EQ(open.analysed_rate(), 10);
  const auto borrow_one = [&] {
    return open.lender({})({open.sources()[1].name})->next().value().index;
  };
  EXPECT_EQ(borrow_one(), 1);
  EXPECT_EQ(borrow_one(), 2);
  EXPECT_EQ(opened, 2);
  EXPECT_EQ(borrow_one(), 0);
  EXPECT_EQ(opened, 3);
}

TEST(PlanCameras, OffersTheLoadFromCamerasThatAreOutOfPhase) {
  for (const double load : {3.0, 25.0, 260.0, 4321.0}) {
    const Schedule schedule = plan_cameras(load, 25, 8);
    std::set<double> phases;
    for (const std::vector<double>& of_reader : schedule.phases) {
      EXPECT_FALSE(of_reader.empty());
      phases.insert(of_reader.begin(), of_reader.end());
    }
    EXPECT_NEAR(static_cast<double>(phases.size()) / schedule.period, load, 1e-9);
    EXPECT_GE(schedule.period, 1.0 / 25);
    EXPECT_LT(*phases.rbegin(), schedule.period);
    EXPECT_LE(schedule.phases.size(), 8U);
  }
}

Tuning tuning_on_a_card() {
  const Candidate pick{{16, 2, {video::DecoderChoice::cpu, Memory::mapped}}, {{900}}};
  return {.device = gpu::Device{},
          .camera = {"1920x1080", 25, 10},
          .search = {{{{}, {{600}}}, pick}, pick},
          .capacity = Capacity{{false, 16, 1005, 50e6}, Decoding{true, 32, 605}, 3000, false, 4e9},
          .notes = {"A note with\na line break."}};
}

TEST(TuneReport, YamlLoadsAsAConfigWithThePick) {
  const TemporaryFolder folder;
  const std::filesystem::path path = folder.write("tuned.yaml", to_yaml(tuning_on_a_card()));
  const pipeline::PipelineOptions loaded = config::load_config({.config = path.string()}).pipeline;
  EXPECT_EQ(loaded.batch, 16);
  EXPECT_EQ(loaded.lanes, 2);
  EXPECT_EQ(loaded.decoder, video::DecoderChoice::cpu);
  EXPECT_EQ(loaded.transfer.mode, Memory::mapped);
}

TEST(TuneReport, TheAnswerSetsOnlyWhatIsNotInUse) {
  Tuning tuning = tuning_on_a_card();
  tuning.current = tuning.search.pick.value().setting;
  EXPECT_TRUE(to_report(tuning).answer.starts_with("Change nothing. "));
  tuning.current.lanes = 0;
  EXPECT_TRUE(to_report(tuning).answer.starts_with("Set lanes 2. "));
}

TEST(TuneReport, CountsCamerasAtTheAnalysedRateAndNamesTheLimit) {
  const std::string yaml = to_yaml(tuning_on_a_card());
  for (const char* part : {"decoders    100 ", "compute     300 ", "memory       80 ", "decode 60.",
                           "The limit is memory.", "that of 90.", "settings: 600 frames/s"}) {
    EXPECT_NE(yaml.find(part), std::string::npos) << part << " in\n" << yaml;
  }
}

TEST(TuneReport, TheDriverIsALimitOnlyOnceItHasRefusedADecoder) {
  Tuning tuning = tuning_on_a_card();
  const auto says = [&](DecoderCount count, const char* words) {
    tuning.capacity.value().driver = count;
    return to_yaml(tuning).find(words) != std::string::npos;
  };
  EXPECT_EQ(most_cameras(tuning), 80);
  EXPECT_FALSE(says({}, "driver"));
  EXPECT_TRUE(says({80, false}, "at least 80 decoders.\n# The limit is memory."));
  EXPECT_TRUE(says({30, false}, "at least 30 decoders; raise --seconds"));
  EXPECT_TRUE(says({64, true}, "The limit is driver."));
}

TEST(CountDecoders, StopsAtARefusalAtEnoughOrWhenToldAndClosesThemAll) {
  const auto decoder = std::make_shared<int>();
  const auto open_now = [&] { return decoder.use_count() - 1; };
  const auto count = [&](int wanted, int limit, int give_up_at) {
    const auto open = [&] { return open_now() < limit ? decoder : throw Error("none is left"); };
    const DecoderCount found =
        count_decoders(wanted, open, [&] { return open_now() >= give_up_at; });
    EXPECT_EQ(open_now(), 0);
    return std::pair(found.opened, found.is_limit);
  };
  EXPECT_EQ(count(10, 7, 99), std::pair(7, true));
  EXPECT_EQ(count(7, 7, 99), std::pair(7, false));
  EXPECT_EQ(count(10, 7, 3), std::pair(3, false));
  EXPECT_EQ(count(10, 0, 99), std::pair(0, false));
}

}  // namespace
}  // namespace saccade::bench::tune
