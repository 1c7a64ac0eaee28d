#include "bench/ladder/ladder.h"

#include <gmock/gmock.h>

#include "bench/ladder/ladder_report.h"

namespace saccade::bench {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr Detection box{{100, 100, 200, 200}, 0.8F, 3};

KeptDetections frame_of(const std::vector<Detection>& boxes) {
  return {{{"clip", 0}, boxes}};
}

// Ten batches of ten frames.
void spend(Trial& trial, Stage stage, double ms_per_frame, std::size_t bytes_per_frame = 0) {
  const StageTotal total{10, 100, 100 * bytes_per_frame, ms_per_frame / 10};
  trial.periods[0].stages[static_cast<std::size_t>(stage)] = total;
  trial.facts.stages[static_cast<std::size_t>(stage)] = total;
}

struct Ladder : testing::Test {
  Trial& add(const std::string& key, double rate) {
    const std::vector<Step> steps = plan_ladder({}, true);
    const Step& step = *std::ranges::find(steps, key, &Step::key);
    climb.steps.push_back(
        {.step = step,
         .trial = Trial{.periods = {{.frames_per_second = rate}}, .detections = frame_of({box})},
         .lanes = step.rung >= Rung::lanes ? 3 : 1});
    return *climb.steps.back().trial;
  }

  double figure(std::string_view table, std::string_view line, std::string_view key) const {
    const std::vector<Table> tables = tables_of(climb);
    const auto& lines = std::ranges::find(tables, table, &Table::key)->lines;
    const auto& figures = std::ranges::find(lines, line, &Table::Line::key)->figures;
    return std::ranges::find(figures, key, &Figure::key)->samples.at(0);
  }

  Climb climb{.on_gpu = true};
};

TEST_F(Ladder, EachRungChangesOneThingAndKeepsTheBatch) {
  const pipeline::PipelineOptions configured{.batch = 8, .lanes = 4, .transfer = {Memory::mapped}};
  std::map<std::string, pipeline::PipelineOptions> steps;
  for (const Step& step : plan_ladder(configured, true)) {
    steps[step.key] = step.options;
  }
  pipeline::PipelineOptions expected{.batch = 8,
                                     .lanes = 1,
                                     .decoder = video::DecoderChoice::cpu,
                                     .transfer = {Memory::pageable},
                                     .graph = false};
  EXPECT_TRUE(steps.at("opencv") == expected && steps.at("fused") == expected);
  expected.transfer.mode = Memory::mapped;
  EXPECT_TRUE(steps.at("mapped") == expected);
  expected.lanes = 4;
  EXPECT_TRUE(steps.at("lanes") == expected);
  expected.graph = true;
  EXPECT_TRUE(steps.at("graph") == expected);
  expected.decoder = video::DecoderChoice::automatic;
  EXPECT_TRUE(steps.at("nvdec") == expected);
}

TEST_F(Ladder, TheBestModeIsPinnedUnlessAnotherWillBeClearlyFasterWithLanes) {
  const auto measure = [&](const std::string& key, double upload_ms, double compute_ms) {
    Trial& trial = add(key, 1e3 / (upload_ms + compute_ms));
    spend(trial, Stage::upload, upload_ms);
    spend(trial, Stage::compute, compute_ms);
  };
  add("opencv", 9000);
  measure("fused", 5, 1);
  EXPECT_EQ(best_transfer(climb.steps), nullptr);
  measure("pinned", 0.8, 1);
  measure("managed", 0.8, 0.97);
  measure("mapped", 0, 1.4);
  EXPECT_EQ(best_transfer(climb.steps)->step.key, "pinned");
  measure("mapped-combined", 0, 0.9);
  EXPECT_EQ(best_transfer(climb.steps)->step.key, "mapped-combined");
}

TEST_F(Ladder, OnlyAnotherPreprocessorOrDecoderMayMoveABoxOnAGpu) {
  Detection nudged = box;
  nudged.box.left += 0.01F;
  add("opencv", 1).detections = frame_of({nudged});
  add("fused", 1);
  add("pinned", 1);
  add("mapped", 1).detections = frame_of({nudged});
  add("graph", 1).changed_frames = 1;
  add("nvdec", 1).detections = frame_of({nudged});
  EXPECT_EQ(check_agreement(climb.steps, true, 0.25F), "fused");
  EXPECT_THAT(answer_of(climb), testing::StartsWith("The detections disagree in: mapped, graph. "));
  check_agreement(climb.steps, false, 0.25F);
  EXPECT_EQ(climb.steps[3].accord, Accord::agrees);
}

TEST(Agreement, ALostMovedRescoredOrRelabelledBoxIsNotCloseUnlessItIsFaint) {
  const auto close = [](const std::vector<Detection>& other) {
    return compare(frame_of({box}), frame_of(other), 0.25F).close();
  };
  EXPECT_TRUE(close({{{102, 100, 203, 200}, 0.75F, 3}}));
  EXPECT_TRUE(close({box, {{0, 0, 9, 9}, 0.3F, 3}}));
  EXPECT_FALSE(close({box, {{0, 0, 9, 9}, 0.4F, 3}}));
  EXPECT_FALSE(close({}));
  EXPECT_FALSE(close({{{130, 100, 230, 200}, 0.8F, 3}}));
  EXPECT_FALSE(close({{box.box, 0.6F, 3}}));
  EXPECT_FALSE(close({{box.box, 0.8F, 4}}));
}

TEST_F(Ladder, TheAnswerSaysWhatCopiesCostAndWhatToSet) {
  add("opencv", 200);
  spend(add("fused", 2000), Stage::upload, 0.3);
  spend(add("pinned", 4000), Stage::upload, 0.06);
  add("lanes", 7900);
  add("graph", 8000).hidden_copy_share = 0.95;
  add("nvdec", 5000);
  climb.network_rate = {10'000};
  EXPECT_EQ(answer_of(climb),
            "Copying a frame takes 0.300 ms pageable and 0.060 ms pinned, against 0.100 ms for the "
            "network; 3 lanes hide 95% of the copying. Set `pipeline: {decoder: cpu}` "
            "for 8000.0 frames/s, 40.0 times the OpenCV loop.");
  climb.steps.back().trial->periods[0].frames_per_second = 9000;
  climb.in_use.decoder = video::DecoderChoice::cpu;
  EXPECT_THAT(answer_of(climb), HasSubstr("Set `pipeline: {decoder: auto}` for 9000.0"));
  climb.predecoded = true;
  EXPECT_THAT(answer_of(climb), Not(HasSubstr("decoder:")));
}

TEST_F(Ladder, TheAnswerComparesTheThreeKindsOfMemory) {
  spend(add("fused", 2000), Stage::upload, 0.3);
  spend(add("pinned", 4000), Stage::upload, 0.06);
  spend(add("managed", 3000), Stage::upload, 0.2);
  EXPECT_THAT(answer_of(climb),
              HasSubstr("takes 0.300 ms pageable, 0.060 ms pinned and 0.200 ms managed. "));
}

TEST_F(Ladder, OnlyAChangeThatIsClearlyFasterThanTheSettingsInUseIsAdvised) {
  const auto advice = [](int lanes_in_use, double one_lane, double three_lanes, double configured) {
    Climb cpu{.in_use = {.lanes = lanes_in_use}};
    for (const auto& [rung, lanes, rate] :
         {std::tuple(Rung::fused, 1, one_lane), std::tuple(Rung::lanes, 3, three_lanes)}) {
      cpu.steps.push_back({.step = {.rung = rung, .options = {.lanes = lanes == 1 ? 1 : 0}},
                           .trial = Trial{.periods = {{.frames_per_second = rate}}},
                           .lanes = lanes});
    }
    if (configured > 0) {
      cpu.configured = {
          {{"steady_frames_per_second", "", {}}, {"frames_per_second", "", {configured}}}};
    }
    return answer_of(cpu);
  };
  const auto is_to_keep = testing::AllOf(HasSubstr("No step is clearly"), Not(HasSubstr("Set")));
  EXPECT_THAT(advice(0, 100, 200, 0), is_to_keep) << "auto comes to three lanes";
  EXPECT_THAT(advice(3, 100, 200, 50), is_to_keep) << "in use, with fewer files open";
  EXPECT_THAT(advice(1, 100, 98, 0), is_to_keep) << "slower";
  EXPECT_THAT(advice(1, 100, 102, 0), is_to_keep) << "a tie";
  EXPECT_THAT(advice(1, 100, 200, 210), is_to_keep) << "slower than as configured";
  EXPECT_THAT(advice(2, 100, 200, 210), is_to_keep);
  EXPECT_THAT(advice(2, 100, 200, 0), Not(HasSubstr("Set"))) << "nothing to compare with";
  EXPECT_THAT(advice(2, 100, 200, 150), HasSubstr("Set `pipeline: {lanes: 3}` for 200.0"));
  EXPECT_THAT(advice(2, 100, 98, 50), HasSubstr("Set `pipeline: {lanes: 1}` for 100.0"));
  EXPECT_THAT(advice(0, 200, 100, 0), HasSubstr("Set `pipeline: {lanes: 1}` for 200.0"));
}

TEST_F(Ladder, AdviceUndoesASlowKeyAndPassesOverAStepThatDisagrees) {
  climb.in_use = {.lanes = 1,
                  .decoder = video::DecoderChoice::cpu,
                  .transfer = {.mode = Memory::pinned, .write_combined = true},
                  .graph = false};
  add("pinned", 2000);
  add("pinned-combined", 1000);
  add("mapped", 3000).detections = frame_of({});
  check_agreement(climb.steps, true, 0.25F);
  EXPECT_THAT(answer_of(climb), HasSubstr("Set `pipeline: {write_combined: false}` for 2000.0"));
}

TEST_F(Ladder, AStepThatComparedNoBoxesDoesNotAgree) {
  const Detection faint{box.box, 0.3F, 3};
  add("opencv", 1).detections = frame_of({faint});
  add("fused", 1).detections = frame_of({});
  add("pinned", 1).detections = frame_of({});
  add("mapped", 1).detections = {{{"another clip", 0}, {box}}};
  add("graph", 1).detections = frame_of({faint});
  check_agreement(climb.steps, true, 0.25F);
  EXPECT_THAT(answer_of(climb), testing::StartsWith("The detections disagree in: graph. No boxes "
                                                    "were compared in: opencv, pinned, mapped. "));
  const Table table = tables_of(climb).back();
  ASSERT_EQ(table.lines.size(), 4);
  for (const Table::Line& line : std::span(table.lines).first(3)) {
    EXPECT_EQ(line.note, "no boxes compared");
    EXPECT_TRUE(line.figures.at(1).samples.empty()) << line.figures.at(1).key;
  }
}

TEST_F(Ladder, OneStepAloneIsNoAdvice) {
  add("fused", 2000);
  EXPECT_THAT(answer_of(climb), testing::AllOf(HasSubstr("gives 2000.0"), Not(HasSubstr("Set"))));
}

TEST_F(Ladder, TheTablesCountBytesEachWayAndLeaveFetchingOutOfALanesSum) {
  Trial& trial = add("pinned", 1000);
  spend(trial, Stage::upload, 0.2, 3'000'000);
  spend(trial, Stage::network, 0.6);
  spend(trial, Stage::download, 0.1, 1'000);
  spend(trial, Stage::fetch, 0.2, 999'000);
  spend(trial, Stage::batch, 1);
  climb.network_rate = {4000};
  EXPECT_DOUBLE_EQ(figure("ladder", "pinned", "percent_of_network"), 25);
  EXPECT_DOUBLE_EQ(figure("bus", "pinned", "bytes_down"), 1'000'000);
  EXPECT_DOUBLE_EQ(figure("bus", "pinned", "gb_per_second"), 4);
  EXPECT_NEAR(figure("stages", "pinned", "network"), 600, 1e-6);
  EXPECT_NEAR(figure("lane_time", "pinned", "batch_ms"), 10, 1e-6);
  EXPECT_NEAR(figure("lane_time", "pinned", "percent"), 90, 1e-6);
}

TEST_F(Ladder, TheTimelineIsAFewBatchesOfTheFastestStepThatCopies) {
  const auto at = [](int ms) { return TimePoint(std::chrono::milliseconds(ms)); };
  Timeline::Track lane{{RowKind::lane, "lane 0"}};
  for (int batch = 0; batch < 20; ++batch) {
    lane.spans.push_back({Stage::batch, at(batch), at(batch + 1)});
  }
  add("pinned", 1);
  add("graph", 2).timeline.tracks = {{{RowKind::source, "clip"}, {{Stage::decode, at(0), at(9)}}},
                                     lane};
  add("nvdec", 3);
  const Timeline shown = timeline_of(climb);
  ASSERT_EQ(shown.tracks.size(), 2);
  EXPECT_EQ(shown.tracks[0].spans.at(0).begin, at(8));
  EXPECT_EQ(shown.tracks[1].spans.size(), 4);
}

}  // namespace
}  // namespace saccade::bench
