#include "engine/cpu/cpu_engine.h"

#include <algorithm>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <utility>

#include "base/error.h"
#include "base/host_memory.h"
#include "base/log.h"
#include "base/text.h"
#include "base/threads/cores.h"
#include "base/timing/stage_timer.h"
#include "compute/cells.h"
#include "compute/tiles.h"
#include "engine/cpu/preprocess.h"
#include "engine/cpu/program.h"
#include "engine/cpu/team.h"
#include "engine/sizes.h"
#include "model/model.h"
#include "tasks/detect/tile_merging.h"

namespace saccade::engine {
namespace {

// What all lanes share.
struct CompiledDetector {
  CompiledDetector(const model::Model& detector, graph::Plan plan, int threads)
      : program(std::move(plan), threads), input(detector.input), head(detector.head) {}

  cpu::Program program;
  InputFormat input;
  tasks::Head head;
};

// Whether the frame is to be analysed, and then it becomes the reference.
bool has_changed(std::vector<Cell> cells, const Comparison& comparison) {
  Reference& reference = *comparison.reference;
  if (std::exchange(reference.period, comparison.period) == comparison.period &&
      std::equal(cells.begin(), cells.end(), reference.cells.get(), std::not_fn(cells_differ))) {
    return false;
  }
  const auto kept = std::make_shared<std::vector<Cell>>(std::move(cells));
  reference.cells = {kept, kept->data()};
  return true;
}

// Takes its frames one by one: a larger batch would only push activations out of the caches.
class CpuLane final : public Lane {
 public:
  CpuLane(const CompiledDetector& detector, int index, const EngineOptions& options)
      : detector_(detector),
        workspace_(detector.program),
        recorder_(options.recorder),
        row_{RowKind::lane, options.row_prefix + "lane " + std::to_string(index)} {}

  std::vector<result::Prediction> predict(std::span<const InferenceRequest> requests) override {
    const auto count = static_cast<int>(requests.size());
    const StageTimer batch(recorder_.get(), row_, Stage::batch, count);
    const cpu::Team team(detector_.program.threads());
    const StageTimer compute(recorder_.get(), row_, Stage::compute, count);
    std::vector<result::Prediction> results;
    results.reserve(requests.size());
    for (const InferenceRequest& request : requests) {
      results.push_back(analyse(request, 1));
    }
    return results;
  }

  BatchResults predict_changed(std::span<const InferenceRequest> requests,
                               std::span<const Comparison> comparisons,
                               ComparisonTurn turn) override {
    const auto count = static_cast<int>(requests.size());
    const StageTimer batch(recorder_.get(), row_, Stage::batch, count);
    const cpu::Team team(detector_.program.threads());
    const StageTimer compute(recorder_.get(), row_, Stage::compute, count);
    const std::vector<bool> changed = compare(requests, comparisons, std::move(turn));
    BatchResults results(count);
    for (int index = 0; index < count; ++index) {
      if (changed[index]) {
        results[index] = analyse(requests[index], 0);
      }
    }
    // As on the card, a stage's time for each frame is over the still ones too.
    for (const Stage stage : {Stage::network, Stage::postprocess}) {
      const StageTimer timer(recorder_.get(), row_, stage, count);
    }
    return results;
  }

 private:
  std::vector<FrameSlot> slots_of(const InferenceRequest& request) const {
    if (request.buffer && request.buffer->memory == Memory::device) {
      throw Error("the CPU cannot read a frame that is in a GPU's memory");
    }
    return make_slots(request.picture, detector_.input, request);
  }

  std::vector<bool> compare(std::span<const InferenceRequest> requests,
                            std::span<const Comparison> comparisons, ComparisonTurn turn) const {
    const auto count = static_cast<int>(requests.size());
    const StageTimer timer(recorder_.get(), row_, Stage::preprocess, count);
    std::vector<std::vector<Cell>> cells(count);
    for (int index = 0; index < count; ++index) {
      const FrameSlot slot = slots_of(requests[index]).front();
      cells[index].resize(comparisons[index].reference ? cell_count(slot) : 0);
      for (int cell = 0; cell < std::ssize(cells[index]); ++cell) {
        cells[index][cell] = measure_cell(slot, cell);
      }
    }
    turn.wait();
    std::vector<bool> changed(count);
    for (int index = 0; index < count; ++index) {
      changed[index] =
          !comparisons[index].reference || has_changed(std::move(cells[index]), comparisons[index]);
    }
    turn.pass();
    return changed;
  }

  // `counted` is how many frames the stages' times are recorded for.
  result::Prediction analyse(const InferenceRequest& request, int counted) const {
    const std::vector<FrameSlot> slots = slots_of(request);
    std::vector<result::Prediction> parts;
    for (const FrameSlot& slot : slots) {
      preprocess(slot, counted);
      run_network(counted);
      parts.push_back(postprocess(request, slot, std::exchange(counted, 0)));
    }
    return parts.size() == 1
               ? std::move(parts.front())
               : merge_tiles(std::get<tasks::BoxHead>(detector_.head).format, slots, parts);
  }

  void preprocess(const FrameSlot& slot, int counted) const {
    const StageTimer timer(recorder_.get(), row_, Stage::preprocess, counted);
    const graph::ImageInput& image = detector_.program.plan().image;
    cpu::preprocess(slot, detector_.input, image, workspace_.bindings().storages[image.storage]);
  }

  void run_network(int counted) const {
    const StageTimer timer(recorder_.get(), row_, Stage::network, counted);
    detector_.program.run(workspace_.bindings());
  }

  result::Prediction postprocess(const InferenceRequest& request, const FrameSlot& slot,
                                 int counted) const {
    const StageTimer timer(recorder_.get(), row_, Stage::postprocess, counted);
    const cpu::Bindings& bindings = workspace_.bindings();
    std::vector<const float*> outputs;
    for (const graph::View& output : detector_.program.plan().outputs) {
      outputs.push_back(bindings.at(output));
    }
    return tasks::decode(detector_.head, outputs, 0, slot.placement,
                         request.class_thresholds.get());
  }

  const CompiledDetector& detector_;
  cpu::Workspace workspace_;
  std::shared_ptr<Recorder> recorder_;
  Row row_;
};

class CpuEngine final : public Engine {
 public:
  CpuEngine(const model::Model& detector, graph::Plan plan, const EngineOptions& options, int lanes,
            int threads)
      : detector_(detector, std::move(plan), threads), batch_(std::max(options.batch, 1)) {
    // Only now are the weights in memory, and the layers' scratch known.
    const cpu::Program& program = detector_.program;
    choose_cpu_lanes(lanes, lanes, program.plan().arena_bytes + program.scratch_bytes(),
                     free_host_memory());
    for (int index = 0; index < lanes; ++index) {
      lanes_.emplace_back(detector_, index, options);
    }
  }

  std::vector<int> batch_sizes() const override { return {batch_}; }
  int lane_count() const override { return static_cast<int>(lanes_.size()); }
  Lane& lane(int index) override { return lanes_.at(index); }

  TileGrid automatic_tiles(double width, double height) const override {
    return choose_tiles(width, height, detector_.input, max_batch);
  }

 private:
  CompiledDetector detector_;
  int batch_;
  std::deque<CpuLane> lanes_;
};

// As many lanes as can share the cores evenly. A lane with one thread never waits for a teammate
// that a decoder has displaced, and leaves no OpenMP thread spinning.
int automatic_lanes(int cores) {
  const int threads = (cores + max_lanes - 1) / max_lanes;
  return cores / threads;
}

}  // namespace

std::unique_ptr<Engine> make_cpu_engine(const model::Model& detector,
                                        const EngineOptions& options) {
  const int cores = available_cores();
  const int usual = automatic_lanes(cores);
  graph::Plan plan = graph::make_plan(detector.graph, 1, cpu::best_layout(), graph::Feed::image);
  // Two at once would both count on the memory that is free.
  static std::mutex one_at_a_time;
  const std::lock_guard lock(one_at_a_time);
  const int lanes = choose_cpu_lanes(options.lanes, usual, plan.arena_bytes, free_host_memory());
  if (options.lanes == 0 && lanes < usual) {
    log::warning("{}: a lane takes {} of memory, so it gets {} rather than {}", detector.name,
                 format_bytes(plan.arena_bytes), lanes, usual);
  }
  return std::make_unique<CpuEngine>(detector, std::move(plan), options, lanes,
                                     std::max(cores / lanes, 1));
}

}  // namespace saccade::engine
