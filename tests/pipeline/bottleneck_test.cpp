#include "pipeline/sizing/bottleneck.h"

#include <gtest/gtest.h>

#include "pipeline/rig.h"
#include "pipeline/sizing/stage_report.h"

namespace saccade::pipeline {
namespace {

// Ten seconds on a GPU with 16 cores: 1,000 frames in 100 batches, and sources often held back.
class GpuRun : public testing::Test {
 protected:
  GpuRun() {
    set(Stage::batch, 1, 30);
    set(Stage::compute, 0.99, 25);
    set(Stage::preprocess, 0.1, 1);
    set(Stage::network, 0.95, 22);
    set(Stage::postprocess, 0.1, 2);
  }

  StageTotal& set(Stage stage, double busy, double seconds, std::size_t bytes = 0) {
    return facts.stages[static_cast<std::size_t>(stage)] = {100, 1000, bytes, seconds, 10 * busy};
  }

  std::string_view named() const { return to_string(find_bottleneck(facts).bottleneck); }
  bool advises(const char* text) const {
    return find_bottleneck(facts).advice.find(text) != std::string::npos;
  }

  RunFacts facts{.seconds = 10,
                 .held_back = 0.6,
                 .after_analysis = 0.05,
                 .cores_used = 3,
                 .cores = 16,
                 .open_sources = 28,
                 .on_gpu = true};
};

TEST_F(GpuRun, BlamesTheDecoderWhenSourcesNeverWaitHoweverBusyTheCardIs) {
  facts.held_back = 0.02;
  facts.mostly_nvdec = true;
  EXPECT_EQ(named(), "decoder");
  EXPECT_FALSE(advises("more files"));
  facts.open_sources = 1;
  EXPECT_TRUE(advises("more files"));
}

TEST_F(GpuRun, BlamesTheCpuForDecodingOnlyWhenNoCoresAreLeft) {
  facts.held_back = 0.02;
  EXPECT_EQ(named(), "decoder");
  facts.cores_used = 15.5;
  EXPECT_EQ(named(), "CPU");
  EXPECT_TRUE(advises("pipeline.decoder"));
}

TEST_F(GpuRun, AdvisesSpareCoresOnceTheCardsDecodersAreFull) {
  facts.held_back = 0.02;
  facts.mostly_nvdec = true;
  facts.open_sources = 1;
  EXPECT_TRUE(advises("could not be split"));
  facts.files_were_split = true;
  EXPECT_TRUE(advises("--decoder both"));
  facts.held_back = 0.35;
  set(Stage::compute, 0.4, 10);
  EXPECT_EQ(named(), "decoder") << "bursts hold it back, but no stage is full";
  facts.of_pictures = true;
  EXPECT_FALSE(advises("--decoder both"));
  facts.of_pictures = false;
  facts.uses_spare_cores = true;
  EXPECT_FALSE(advises("--decoder both"));
}

TEST_F(GpuRun, AdvisesNoSettingThatIsInUseOrCouldNotHelp) {
  facts.held_back = 0.02;
  EXPECT_FALSE(advises("max_open_sources")) << "every file is open already";
  facts.files_waited = true;
  EXPECT_TRUE(advises("max_open_sources"));
  facts.cores_used = 15.5;
  facts.may_use_nvdec = true;
  EXPECT_FALSE(advises("decoder"));
  EXPECT_TRUE(advises("codec"));
}

TEST_F(GpuRun, BlamesTheBusWhenDecodersWaitForManagedMemory) {
  facts.held_back = 0.02;
  facts.transfer.mode = Memory::managed;
  EXPECT_EQ(named(), "bus");
  EXPECT_TRUE(advises("--transfer pinned"));
}

TEST_F(GpuRun, BlamesTheBusierOfTheBusAndTheCard) {
  set(Stage::upload, 0.5, 12, 1000);
  EXPECT_EQ(named(), "GPU");
  facts.cores_used = 16;
  EXPECT_EQ(named(), "GPU");
  set(Stage::upload, 0.99, 25, 1000);
  set(Stage::compute, 0.7, 8);
  EXPECT_EQ(named(), "bus");
  EXPECT_TRUE(advises("pipeline.decoder"));
  facts.mostly_nvdec = true;
  EXPECT_FALSE(advises("pipeline.decoder"));
  facts.transfer.mode = Memory::pageable;
  EXPECT_TRUE(advises("--transfer pinned"));
}

TEST_F(GpuRun, FindsTheBusInsidePreprocessing) {
  for (const gpu::TransferOptions transfer :
       {gpu::TransferOptions{Memory::mapped}, {.mode = Memory::managed, .prefetch = false}}) {
    facts.transfer = transfer;
    set(Stage::upload, 0, 0, 1000);
    set(Stage::preprocess, 0.3, 10);
    EXPECT_EQ(named(), "GPU");
    set(Stage::preprocess, 0.9, 60);
    EXPECT_EQ(named(), "bus");
    set(Stage::upload, 0, 0, 0);
    EXPECT_EQ(named(), "GPU") << "frames from NVDEC cross nothing";
  }
}

TEST_F(GpuRun, BlamesTheCpuWhenLanesLeaveTheCardIdle) {
  set(Stage::compute, 0.7, 8);
  EXPECT_EQ(named(), "GPU");
  facts.cores_used = 16;
  EXPECT_EQ(named(), "CPU");
  facts.cores_used = 5;
  set(Stage::staging, 0.95, 20);
  EXPECT_EQ(named(), "CPU");
  EXPECT_TRUE(advises("write_combined"));
}

TEST_F(GpuRun, BlamesTheSinkWhereFramesPileUpAfterAnalysis) {
  facts.after_analysis = 0.9;
  set(Stage::write, 0.99, 10);
  EXPECT_EQ(named(), "sink");
  EXPECT_TRUE(advises("disk"));
  set(Stage::write, 0.01, 0.1);
  set(Stage::encode, 0.8, 8);
  facts.cores_used = 16;
  EXPECT_EQ(named(), "sink");
  EXPECT_TRUE(advises("--annotate"));
}

TEST_F(GpuRun, BlamesAnnotatingThatKeepsOneThreadBusyBetweenItsStages) {
  facts.files_were_split = true;
  facts.after_analysis = 0.9;
  set(Stage::draw, 0.29, 2.9);
  set(Stage::encode, 0.7, 7);
  EXPECT_EQ(named(), "sink");
  EXPECT_TRUE(advises("--annotate"));
}

TEST_F(GpuRun, ScalesUpStagesThatWereSampled) {
  const std::vector<double> costs{0.031, 0.002};
  EXPECT_EQ(describe_sampling(facts, costs), std::nullopt);
  StageTotal& network = set(Stage::network, 0.08, 2.2);
  network.spans = 10;
  network.frames = 100;
  EXPECT_EQ(stage_table(facts).at(2), "network         22.000   220.000   80%");
  EXPECT_EQ(describe_sampling(facts, costs),
            "preprocess to download were timed in 10 of 100 batches, since timing adds up to 3.1%");
}

TEST_F(GpuRun, SaysWhatWasCopiedOrWhatMeasuresCopies) {
  EXPECT_NE(describe_copies(facts, {}).find("saccade bench pipeline"), std::string::npos);
  set(Stage::upload, 0.5, 5, 1000);
  EXPECT_TRUE(
      describe_copies(facts, 0.93).ends_with("pinned; 93% of copy time was hidden behind compute"));
  facts.transfer.mode = Memory::mapped;
  EXPECT_TRUE(describe_copies(facts, {}).ends_with("in preprocess"));
}

// Of a real pipeline whose one slow part sleeps for far longer than all the others take.
std::string_view named_in(Rig& rig, int frames) {
  rig.lengths = {frames, frames};
  const Statistics statistics = rig.run();
  const StageTotals stages = rig.recorder.totals();
  EXPECT_EQ(total_of(stages, Stage::decode).frames, 2 * frames);
  return to_string(find_bottleneck({.seconds = statistics.seconds,
                                    .stages = stages,
                                    .held_back = statistics.held_back,
                                    .after_analysis = statistics.after_analysis})
                       .bottleneck);
}

const auto dawdle = [](const auto&...) {
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
};

TEST(Bottleneck, IsASlowReader) {
  Rig rig;
  rig.on_decode = dawdle;
  EXPECT_EQ(named_in(rig, 25), "decoder");
}

TEST(Bottleneck, IsASlowModel) {
  Rig rig;
  rig.on_detect = dawdle;
  EXPECT_EQ(named_in(rig, 60), "CPU");
}

TEST(Bottleneck, IsASlowSinkEvenWhenTheSourcesFitTheWindow) {
  for (const int frames : {6, 20}) {
    Rig rig;
    rig.on_write = dawdle;
    EXPECT_EQ(named_in(rig, frames), "sink") << frames;
  }
}

}  // namespace
}  // namespace saccade::pipeline
