#include <cfloat>
#include <cstdlib>
#include <map>

#include "base/files.h"
#include "engine/cuda/program.h"
#include "engine/cuda/uploader.h"
#include "engine/network.h"
#include "gpu/pool.h"
#include "graph/passes/columns.h"
#include "graph/passes/passes.h"
#include "support/gpu_test.h"
#include "support/network_blocks.h"
#include "support/plan_interpreter.h"
#include "support/temporary_folder.h"

namespace saccade::engine {
namespace {

class CudaNetwork : public GpuTest {
 protected:
  CudaNetwork() { setenv("SACCADE_CACHE", cache_.path().c_str(), 1); }

  void expect_reference_results(graph::Graph graph, const std::vector<graph::Tensor>& inputs,
                                int batch, double tolerance = 1e-2) {
    const auto expected =
        PlanInterpreter(make_plan(graph, batch, {}, graph::Feed::tensors)).run(inputs);
    optimise(graph);
    const std::vector<graph::Tensor> found = make_network(graph, batch, device())->run(inputs);
    ASSERT_EQ(found.size(), expected.size());
    for (std::size_t index = 0; index < found.size(); ++index) {
      EXPECT_LT(relative_error(found[index].reals, expected[index]), tolerance)
          << "output " << index;
    }
  }

  std::map<std::filesystem::path, std::filesystem::file_time_type> cached_plans() const {
    std::map<std::filesystem::path, std::filesystem::file_time_type> plans;
    for (const auto& entry : std::filesystem::directory_iterator(cache_.path() / "plans")) {
      plans[entry.path()] = entry.last_write_time();
    }
    return plans;
  }

 private:
  TemporaryFolder cache_;
};

TEST_F(CudaNetwork, RandomGraphsMatchTheReference) {
  for (unsigned seed = 0; seed < 3; ++seed) {
    SCOPED_TRACE(seed);
    GraphMaker maker(seed, {1, 3, 14, 10});
    const graph::Graph graph = maker.anything(24);
    expect_reference_results(graph, maker.inputs(3), 3);
  }
}

TEST_F(CudaNetwork, BranchesMatchTheReferenceAndACaptureOfThemMatchesADirectLaunch) {
  GraphMaker maker(4, {1, 3, 14, 10});
  graph::Graph graph = maker.branching(14);
  const std::vector<graph::Tensor> inputs = maker.inputs(3);
  expect_reference_results(graph, inputs, 3);

  optimise(graph);
  const cuda::Programs programs(cuda::CardGraph(graph), std::array{3}, graph::Feed::tensors,
                                device());
  const cuda::Program& program = programs.all()[0];
  const cuda::Context context = programs.make_context();
  const gpu::StreamView stream = context.stream.view();
  ASSERT_FALSE(context.sides.empty());
  const auto results_of = [&](const auto& launch) {
    gpu::check(cudaMemsetAsync(context.arena.data(), 0xFF, context.arena.size(), stream), "poison");
    gpu::copy_async(program.address<float>(context, program.plan.inputs[0].storage),
                    inputs[0].reals.data(), inputs[0].reals.size() * sizeof(float), stream);
    launch();
    std::vector<std::vector<float>> results;
    for (const graph::View& output : program.plan.outputs) {
      std::vector<float>& numbers = results.emplace_back(graph::element_count(output.shape));
      gpu::copy_async(numbers.data(), program.address<float>(context, output.storage),
                      numbers.size() * sizeof(float), stream);
    }
    context.stream.synchronize();
    return results;
  };
  const auto in_turn = results_of([&] {
    for (std::size_t step = 0; step < program.launches.size(); ++step) {
      program.launch_step(context, step);
      context.stream.synchronize();
    }
  });
  const gpu::GraphExec captured(stream, [&] { program.launch(context); });
  for (int round = 0; round < 20; ++round) {
    ASSERT_EQ(results_of([&] { program.launch(context); }), in_turn);
    ASSERT_EQ(results_of([&] { captured.launch(stream); }), in_turn);
  }
}

TEST_F(CudaNetwork, CardsWithoutTheTiledKernelMatchTheReferenceThroughCudnn) {
  gpu::Device older = device();
  older.compute_capability = std::min(older.compute_capability, 89);
  GraphMaker maker(3, {1, 3, 14, 10});
  graph::Graph graph = maker.anything(24);
  const std::vector<graph::Tensor> inputs = maker.inputs(3);
  const auto expected = PlanInterpreter(make_plan(graph, 3, {}, graph::Feed::tensors)).run(inputs);
  optimise(graph);
  const std::vector<graph::Tensor> found = make_network(graph, 3, older)->run(inputs);
  for (std::size_t index = 0; index < expected.size(); ++index) {
    EXPECT_LT(relative_error(found.at(index).reals, expected[index]), 1e-2) << "output " << index;
  }
  ASSERT_FALSE(cached_plans().empty());
  for (const auto& [path, time] : cached_plans()) {
    EXPECT_EQ(read_file(path, 1 << 26).find("tiled "), std::string::npos) << path;
  }
}

// TF32 would be off by 1e-4 or more.
TEST_F(CudaNetwork, FullPrecisionMatchesTheReferenceCloselyAndSharesNoPlansWithHalf) {
  for (unsigned seed = 0; seed < 3; ++seed) {
    SCOPED_TRACE(seed);
    GraphMaker maker(seed, {1, 3, 14, 10});
    graph::Graph graph = maker.anything(16);
    expect_reference_results(graph, maker.inputs(2), 2);
    const std::size_t half_plans = cached_plans().size();
    graph.precision = Precision::fp32;
    expect_reference_results(graph, maker.inputs(2), 2, 2e-5);
    EXPECT_GT(cached_plans().size(), half_plans);
  }
}

TEST_F(CudaNetwork, NumbersPastTheRangeOfHalvesGiveTheReferenceResults) {
  GraphMaker maker(1);
  const graph::ValueId data = maker.pool(maker.conv(maker.picture(), 8), 1);
  const graph::ValueId large = maker.function(data, Function::multiply, 1e6F);
  const graph::ValueId normal = maker.add(
      graph::LayerNorm{maker.weights({8}, 1), maker.weights({8}, 1), 1}, {large}, {1, 8, 12, 8});
  expect_reference_results(maker.finish({maker.conv(normal, 8), normal}), maker.inputs(2), 2);
  const graph::ValueId weighted = maker.function(maker.conv(data, 8), Function::multiply, 1e7F);
  expect_reference_results(maker.finish({maker.conv(weighted, 8)}), maker.inputs(2), 2, 2e-5);
}

TEST_F(CudaNetwork, AHeadMatchesTheReference) {
  GraphMaker maker(1, {1, 3, 14, 10});
  const graph::ValueId fine = maker.conv(maker.picture(), 8);
  const graph::Graph graph = maker.finish(maker.head({fine, maker.conv(fine, 8, 3, 2)}));
  expect_reference_results(graph, maker.inputs(3), 3);
}

TEST_F(CudaNetwork, AttentionOfEveryFusedWidthMatchesTheReference) {
  GraphMaker maker(1, {1, 8, 11, 7});
  const graph::Graph graph = maker.finish({maker.heads(maker.picture(), 3, 32, 32, false),
                                           maker.heads(maker.picture(), 2, 32, 64, true),
                                           maker.heads(maker.picture(), 1, 64, 64, false)});
  expect_reference_results(graph, maker.inputs(2), 2, 4e-3);
}

TEST_F(CudaNetwork, APyramidAnEnlargementAndAHeadOfRowsMatchTheReference) {
  GraphMaker maker(1, {1, 3, 14, 10});
  const graph::ValueId fine = maker.conv(maker.picture(), 8);
  const graph::ValueId coarse = maker.conv(maker.pyramid(maker.conv(fine, 16, 3, 2), 1), 24);
  const graph::ValueId both = maker.conv(maker.concat({maker.enlarged(coarse), fine}), 16);
  const graph::Graph graph = maker.finish({maker.rows_head(maker.silu(both), 16)});
  expect_reference_results(graph, maker.inputs(3), 3);
}

TEST_F(CudaNetwork, SeparableLayersOfEveryWidthMatchTheReference) {
  GraphMaker maker(1, {1, 5, 23, 17});
  std::vector<graph::ValueId> outputs{maker.picture()};
  for (const auto& [channels, filters] : {std::pair{5, 16}, {16, 21}, {21, 32}, {32, 64}}) {
    const int stride = channels == 16 ? 2 : 1;
    const graph::ValueId depthwise = maker.conv(outputs.back(), channels, 3, stride, channels);
    const graph::ValueId pointwise = maker.conv(maker.silu(depthwise), filters);
    outputs.push_back(channels == 21 ? maker.function(pointwise, Function::relu)
                                     : maker.silu(pointwise));
  }
  expect_reference_results(maker.finish(outputs), maker.inputs(3), 3);
}

TEST_F(CudaNetwork, PatchesAndTheGpusOwnEpiloguesMatchTheReference) {
  BlockMaker maker(1, {1, 3, 28, 20});
  const graph::Graph graph = maker.finish({maker.gpu_activations(maker.patches(4, 24))});
  expect_reference_results(graph, maker.inputs(2), 2, 3e-3);
}

TEST_F(CudaNetwork, ExcitationsOfEveryWidthMatchTheReference) {
  BlockMaker maker(1, {1, 3, 37, 29});
  std::vector<graph::ValueId> outputs;
  for (const auto& [channels, squeezed] : {std::pair{21, 1}, {96, 4}, {200, 48}, {328, 300}}) {
    const graph::ValueId wide = maker.conv(maker.picture(), channels, 1, channels < 300 ? 1 : 9);
    outputs.push_back(maker.conv(maker.excitation(wide, squeezed, channels > 100), 8));
  }
  expect_reference_results(maker.finish(outputs), maker.inputs(2), 2, 2e-3);
}

TEST_F(CudaNetwork, AttentionWithABiasMatchesTheReference) {
  BlockMaker maker(1, {1, 8, 3, 49});
  const graph::Graph graph =
      maker.finish({maker.window_attention(maker.picture(), 3, 32),
                    maker.window_attention(maker.picture(), 2, 64, -1e9F),
                    maker.window_attention(maker.picture(), 1, 32, -FLT_MAX),
                    maker.window_attention(maker.picture(), 1, 32, -INFINITY)});
  expect_reference_results(graph, maker.inputs(2), 2, 4e-3);
}

// Rounding could change which class is best, so the reference is the GPU's own whole table.
TEST_F(CudaNetwork, TheBestColumnIsThatOfTheWholeTable) {
  constexpr int classes = 80;
  BlockMaker maker(1);
  const graph::ValueId table = maker.anchor_rows(maker.conv(maker.picture(), 8), classes);
  graph::Graph graph = maker.finish({table});
  graph.outputs.push_back(keep_best_column(graph, table, 2, 5));
  const std::vector<graph::Tensor> found = make_network(graph, 3, device())->run(maker.inputs(3));
  for (std::size_t row = 0; row < found[1].reals.size() / 7; ++row) {
    const float* const scores = &found[0].reals[row * (5 + classes) + 5];
    const float* const best = std::max_element(scores, scores + classes);
    ASSERT_FLOAT_EQ(found[1].reals[row * 7 + 5], *best) << row;
    ASSERT_EQ(found[1].reals[row * 7 + 6], best - scores) << row;
  }
}

TEST_F(CudaNetwork, CachedPlansAreReusedAndDamagedOnesRebuilt) {
  GraphMaker maker(1);
  const graph::Graph graph =
      maker.finish({maker.silu(maker.conv(maker.silu(maker.conv(maker.focus(), 16, 3)), 32))});
  const std::vector<graph::Tensor> inputs = maker.inputs(2);
  expect_reference_results(graph, inputs, 2);
  const auto built = cached_plans();
  ASSERT_EQ(built.size(), 2);

  expect_reference_results(graph, inputs, 2);
  EXPECT_EQ(cached_plans(), built);

  const std::filesystem::path damaged = built.begin()->first;
  std::filesystem::resize_file(damaged, 100);
  expect_reference_results(graph, inputs, 2);
  EXPECT_GT(std::filesystem::file_size(damaged), 100);
  EXPECT_EQ(*cached_plans().rbegin(), *built.rbegin());
}

using Uploading = GpuTest;

TEST_F(Uploading, SendsAFrameOnceForAllItsCrops) {
  constexpr std::size_t bytes = 256;
  const auto crop_of = [](int level) {
    const std::shared_ptr<Buffer> buffer = gpu::allocate_buffer(Memory::pinned, bytes, 0);
    std::fill_n(buffer->data, bytes, level);
    return InferenceRequest{.buffer = buffer, .region = Box{}};
  };
  const InferenceRequest first = crop_of(1);
  const InferenceRequest second = crop_of(2);
  const std::vector frames{first, second, first, second};
  cuda::UploadOrder order;
  cuda::Timekeeper timekeeper(nullptr);
  cuda::Uploader uploader({}, 0, 4, "lane", order);
  const std::vector<const std::uint8_t*> addresses = uploader.send(frames, timekeeper);
  EXPECT_EQ(addresses[2], addresses[0]);
  EXPECT_EQ(addresses[3], addresses[1]);

  const gpu::Stream stream;
  uploader.precede(stream, frames);
  std::vector<std::uint8_t> levels(frames.size());
  for (std::size_t index = 0; index < frames.size(); ++index) {
    gpu::copy_async(&levels[index], addresses[index] + bytes - 1, 1, stream.view());
  }
  stream.synchronize();
  EXPECT_EQ(levels, (std::vector<std::uint8_t>{1, 2, 1, 2}));
}

}  // namespace
}  // namespace saccade::engine
