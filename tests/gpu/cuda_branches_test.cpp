#include "gpu/cuda_branches.h"

#include <array>

#include "gpu/cuda_transfer.h"
#include "support/gpu_test.h"

namespace saccade::gpu {
namespace {

class Branches : public GpuTest {
 protected:
  // Each branch marks its own place, from a stream that it forks to.
  void expect_only_the_chosen_runs(Branching branching) {
    if (available_branching() < branching) {
      GTEST_SKIP() << "this CUDA is too old";
    }
    constexpr int count = 3;
    using Marks = std::array<std::array<int, 4>, count>;
    use_device(device().index);
    const Stream stream;
    const Stream side;
    const Event fork;
    const Event join;
    const DeviceBuffer choice(sizeof(int));
    const PinnedBuffer memory(sizeof(Marks));
    Marks& marks = *memory.data<Marks>();
    const GraphExec graph =
        capture_branches(branching, choice.data<int>(), count, stream.view(), [&](int branch) {
          fork.record(stream.view());
          side.wait(fork.get());
          launch_copy(marks.at(branch).data(), choice.data(), sizeof(int), side.view());
          join.record(side.view());
          stream.wait(join.get());
        });
    for (const int chosen : {2, 0, count, 1, 1}) {
      marks.fill({-1});
      copy_async(choice.data(), &chosen, sizeof(int), stream.view());
      graph.launch(stream.view());
      stream.synchronize();
      for (int branch = 0; branch < count; ++branch) {
        EXPECT_EQ(marks.at(branch)[0], branch == chosen ? chosen : -1) << "chose " << chosen;
      }
    }
  }
};

TEST_F(Branches, ASwitchRunsOnlyTheChosenOne) {
  expect_only_the_chosen_runs(Branching::one_switch);
}

TEST_F(Branches, IfsRunOnlyTheChosenOne) {
  expect_only_the_chosen_runs(Branching::ifs);
}

}  // namespace
}  // namespace saccade::gpu
