#include "engine/cuda/cuda_engine.h"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "base/log.h"
#include "base/timing/phase.h"
#include "compute/tiles.h"
#include "engine/cuda/lane.h"
#include "engine/sizes.h"
#include "model/model.h"
#include "tasks/detect/best_class.h"

namespace saccade::engine {
namespace {

model::Model with_best_classes(model::Model detector) {
  tasks::keep_best_classes(detector.graph, detector.head);
  return detector;
}

DeviceMemory describe_memory(const model::Model& detector, const cuda::CardGraph& model,
                             const gpu::Device& device) {
  // The largest workspace that a plan may ask for, with cuDNN's handle and the graphs.
  constexpr std::size_t lane_overhead = std::size_t{96} << 20;
  // For a 1080p frame that the CPU decoded.
  constexpr std::size_t staging = std::size_t{4} << 20;
  const std::size_t sample =
      staging + graph::make_plan(model.graph, 1, model.layout, graph::Feed::image).arena_bytes +
      std::visit([](const auto& head) { return kernels::bytes_for_each_sample(head); },
                 detector.head);
  return {.free = gpu::free_memory(device),
          .shared = cuda::Weights::estimate_bytes(detector.graph, model.layout.element),
          .for_lane = [sample](int batch) { return lane_overhead + batch * sample; }};
}

Sizes settle_sizes(const EngineOptions& options, const DeviceMemory& memory,
                   const model::Model& model) {
  // A few dozen such inputs leave most of a GPU idle in their last layers.
  constexpr int crop_pixels = 256 * 256;
  const InputFormat& input = model.input;
  const bool sees_crops = !std::holds_alternative<tasks::BoxHead>(model.head) &&
                          input.width * input.height <= crop_pixels;
  Sizes sizes = choose_sizes(options, memory, sees_crops ? batch_of_crops : batch_of_frames);
  if (options.batch == 0) {
    add_sizes_for_tiles(sizes, options.tiles, input);
  }
  return sizes;
}

std::size_t bytes_for(const Sizes& sizes, const DeviceMemory& memory) {
  return memory.shared + sizes.lanes * memory.for_lane(sizes.batches.back());
}

int full_capacity_of(EngineOptions options, const DeviceMemory& memory, const model::Model& model) {
  options.most_frames = 0;
  const Sizes sizes = settle_sizes(options, memory, model);
  return sizes.batches.back() * sizes.lanes;
}

class CudaEngine final : public Engine {
 public:
  CudaEngine(const model::Model& detector, const cuda::CardGraph& model, const gpu::Device& device,
             const DeviceMemory& memory, const EngineOptions& options)
      : input_(detector.input),
        sizes_(settle_sizes(options, memory, detector)),
        full_capacity_(full_capacity_of(options, memory, detector)),
        device_bytes_(bytes_for(sizes_, memory)),
        programs_(model, sizes_.batches, graph::Feed::image, device),
        timekeeper_(options.recorder),
        references_(most_cells(detector.input)) {
    const cuda::LaneSetup setup{detector,    programs_,     device,      options,
                                timekeeper_, upload_order_, references_, sizes_.lanes};
    for (int index = 0; index < sizes_.lanes; ++index) {
      lanes_.push_back(std::make_unique<cuda::CudaLane>(
          setup, options.row_prefix + "lane " + std::to_string(index),
          index == 0 ? cuda::BatchCosts() : lanes_[0]->costs()));
      log_phase("lane " + std::to_string(index) + " is ready");
    }
  }

  std::vector<int> batch_sizes() const override { return sizes_.batches; }
  int lane_count() const override { return sizes_.lanes; }
  Lane& lane(int index) override { return *lanes_.at(index); }
  int full_capacity() const override { return full_capacity_; }
  std::size_t device_bytes() const override { return device_bytes_; }
  int most_slots() const override { return sizes_.batches.back(); }
  std::vector<double> timing_costs() const override { return lanes_[0]->costs().timing; }

  TileGrid automatic_tiles(double width, double height) const override {
    const TileGrid grid = choose_tiles(width, height, input_, sizes_.batches.back());
    if (const TileGrid best = choose_tiles(width, height, input_, max_batch);
        grid != best && !has_coarsened_.test_and_set()) {
      log::warning(
          "tiles: auto is {}x{} rather than {}x{}, since the largest batch is {}; raise "
          "pipeline.batch if the card has room",
          grid.columns, grid.rows, best.columns, best.rows, sizes_.batches.back());
    }
    return grid;
  }

  void prepare_comparisons() override {
    std::call_once(prepared_,
                   [&] { std::ranges::for_each(lanes_, &cuda::CudaLane::prepare_comparisons); });
  }

 private:
  InputFormat input_;
  Sizes sizes_;
  int full_capacity_;
  std::size_t device_bytes_;
  cuda::Programs programs_;
  cuda::Timekeeper timekeeper_;
  cuda::UploadOrder upload_order_;
  cuda::References references_;
  std::vector<std::unique_ptr<cuda::CudaLane>> lanes_;
  std::once_flag prepared_;
  mutable std::atomic_flag has_coarsened_;
};

}  // namespace

std::unique_ptr<Engine> make_cuda_engine(const model::Model& original, const gpu::Device& device,
                                         const EngineOptions& options) {
  gpu::use_device(device.index);
  gpu::check_transfer(options.transfer, device);
  const model::Model detector = with_best_classes(original);
  const cuda::CardGraph model(detector.graph);
  return std::make_unique<CudaEngine>(detector, model, device,
                                      describe_memory(detector, model, device), options);
}

std::size_t estimate_cuda_memory(const model::Model& original, const gpu::Device& device,
                                 const EngineOptions& options) {
  const model::Model detector = with_best_classes(original);
  const DeviceMemory memory = describe_memory(detector, cuda::CardGraph(detector.graph), device);
  return bytes_for(settle_sizes(options, memory, detector), memory);
}

}  // namespace saccade::engine
