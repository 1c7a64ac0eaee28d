#include "engine/cpu/cpu_engine.h"

#include <algorithm>
#include <deque>

#include "base/cores.h"
#include "base/error.h"
#include "engine/cpu/preprocess.h"
#include "engine/cpu/program.h"
#include "engine/cpu/team.h"
#include "model/detector.h"

namespace saccade::engine {
namespace {

// What all lanes share.
struct CompiledDetector {
  CompiledDetector(const model::Detector& detector, int threads)
      : program(graph::make_plan(detector.graph, 1, {}, graph::Feed::image), threads),
        input(detector.input),
        output(detector.output),
        class_ids(detector.class_ids),
        scores(program.plan().outputs[detector.score_output]),
        boxes(program.plan().outputs[detector.box_output]) {}

  cpu::Program program;
  InputFormat input;
  OutputFormat output;
  std::vector<int> class_ids;
  graph::View scores;
  graph::View boxes;
};

// Takes its frames one by one: a larger batch would only push activations out of the caches.
class CpuLane final : public Lane {
 public:
  explicit CpuLane(const CompiledDetector& detector)
      : detector_(detector), workspace_(detector.program) {}

  std::vector<std::vector<Detection>> detect(std::span<const Frame> frames) override {
    const cpu::Team team(detector_.program.threads());
    std::vector<std::vector<Detection>> results;
    results.reserve(frames.size());
    for (const Frame& frame : frames) {
      results.push_back(detect_one(frame));
    }
    return results;
  }

 private:
  std::vector<Detection> detect_one(const Frame& frame) const {
    if (frame.buffer && frame.buffer->memory == Memory::device) {
      throw Error("the CPU cannot read a frame that is in a GPU's memory");
    }
    const cpu::Bindings& bindings = workspace_.bindings();
    const graph::ImageInput& image = detector_.program.plan().image;
    const FrameSlot slot = make_slot(frame.picture, detector_.input);
    cpu::preprocess(slot, detector_.input, image, bindings.storages[image.storage]);
    detector_.program.run(bindings);
    const RawOutput raw{bindings.at(detector_.scores), bindings.at(detector_.boxes)};
    return find_detections(detector_.output, detector_.class_ids, raw, slot.placement);
  }

  const CompiledDetector& detector_;
  cpu::Workspace workspace_;
};

class CpuEngine final : public Engine {
 public:
  CpuEngine(const model::Detector& detector, int batch, int lanes, int threads)
      : detector_(detector, threads), batch_(batch) {
    for (int index = 0; index < lanes; ++index) {
      lanes_.emplace_back(detector_);
    }
  }

  std::vector<int> batch_sizes() const override { return {batch_}; }
  int lane_count() const override { return static_cast<int>(lanes_.size()); }
  Lane& lane(int index) override { return lanes_.at(index); }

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

std::unique_ptr<Engine> make_cpu_engine(const model::Detector& detector,
                                        const EngineOptions& options) {
  const int cores = available_cores();
  const int lanes = options.lanes > 0 ? options.lanes : automatic_lanes(cores);
  return std::make_unique<CpuEngine>(detector, std::max(options.batch, 1), lanes,
                                     std::max(cores / lanes, 1));
}

}  // namespace saccade::engine
