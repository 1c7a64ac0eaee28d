#include "engine/cuda/lane.h"
#include "engine/still_check.h"
#include "support/gpu_test.h"

namespace saccade::engine {
namespace {

class CudaStillFrames : public GpuTest {
 protected:
  void check(const EngineOptions& options) {
    still_check::check_engine(*make_engine(still_check::make_detector(), device(), options), 150);
  }
};

TEST_F(CudaStillFrames, LanesAnalyseJustTheFramesThatDifferFromTheLastOneAnalysed) {
  check({});
}

TEST_F(CudaStillFrames, TheSameWhenLanesArePreparedBeforehandOrWhileTheyWork) {
  for (const bool beforehand : {true, false}) {
    const std::unique_ptr<Engine> engine = make_engine(still_check::make_detector(), device(), {});
    std::future<void> prepared =
        std::async(std::launch::async, &Engine::prepare_comparisons, &*engine);
    if (beforehand) {
      prepared.wait();
    }
    still_check::check_engine(*engine, 50);
    prepared.get();
  }
}

TEST_F(CudaStillFrames, TheSameWithoutGraphs) {
  check({.graph = false});
}

TEST_F(CudaStillFrames, TheSameWithOneLaneAndOneSize) {
  check({.batch = 4, .lanes = 1});
  check({.batch = 1, .lanes = 1, .completion = Completion::callback});
}

TEST_F(CudaStillFrames, TheSameHoweverResultsComeDown) {
  for (const Memory mode : {Memory::pageable, Memory::mapped, Memory::managed}) {
    check({.batch = 8, .lanes = 2, .transfer = {.mode = mode}});
  }
}

TEST_F(CudaStillFrames, TheSameWhereSeveralSmallBatchesAreQuickerThanALargeOne) {
  gpu::use_device(device().index);
  const model::Model detector = still_check::make_detector();
  const cuda::Programs programs(cuda::CardGraph(detector.graph), std::array{1, 4, 16},
                                graph::Feed::image, device());
  const EngineOptions options;
  cuda::Timekeeper timekeeper(nullptr);
  cuda::UploadOrder order;
  cuda::References references(most_cells(detector.input));
  cuda::CudaLane lane({detector, programs, device(), options, timekeeper, order, references, 1},
                      "lane", {.milliseconds = {1, 4, 100}, .timing = {0, 0, 0}});
  still_check::check_lanes(std::array<Lane*, 1>{&lane}, 16, 150);
}

TEST_F(CudaStillFrames, AReferencesMemoryServesTheNextSource) {
  gpu::use_device(device().index);
  cuda::References references(10);
  const std::shared_ptr<Cell> kept = references.take();
  const Cell* const returned = references.take().get();
  EXPECT_GE(std::abs(returned - kept.get()), 10);
  EXPECT_EQ(references.take().get(), returned);
}

}  // namespace
}  // namespace saccade::engine
