#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/timing/recorder.h"
#include "engine/comparison.h"
#include "gpu/device.h"
#include "gpu/transfer.h"
#include "result/object.h"
#include "result/request.h"

namespace saccade::model {
struct Model;
}

namespace saccade::engine {

constexpr int max_batch = 256;
constexpr int max_lanes = 16;

// How a lane notices that its batch has finished.
enum class Completion { event, callback };

struct EngineOptions {
  // With 0 the engine prepares a few sizes that fit the device. Any other number is the only size:
  // smaller batches are padded to it, so a frame's boxes do not depend on the load.
  int batch = 0;
  int lanes = 0;      // 0 fits the device.
  bool graph = true;  // Launch each batch as one captured CUDA graph.
  // The device memory that automatic sizes may take. 0 is half of what is free.
  std::size_t memory_budget = 0;
  gpu::TransferOptions transfer;
  Completion completion = Completion::event;
  // For measurement: every frame also comes back whole from the card, as a viewer would need.
  bool fetch_frames = false;
  // Gets each batch's stages, unless it is null. Lanes are rows named "lane 0" and so on, and
  // their streams "lane 0 upload", "lane 0 compute" and "lane 0 fetch".
  std::shared_ptr<Recorder> recorder;
  std::string row_prefix;       // Tells apart the rows of engines that share a recorder.
  std::vector<TileGrid> tiles;  // The sources' own. Automatic sizes include some that these fill.
  // How many frames the sources bring at once, where that is a few. Automatic sizes on a GPU then
  // have no larger batch, and fewer lanes.
  int most_frames = 0;
};

// For each request its prediction, or nothing if its frame is still.
using BatchResults = std::vector<std::optional<result::Prediction>>;

// Holds one batch in flight. One thread at a time drives it; different lanes overlap.
class Lane {
 public:
  virtual ~Lane() = default;

  // Returns a prediction for each request, once they are ready. On a GPU, their slots must fit in
  // the engine's largest batch. An Error means that the device has failed.
  virtual std::vector<result::Prediction> predict(std::span<const InferenceRequest> requests) = 0;

  // As predict(), but leaves out each frame that looks like the last one analysed with its
  // reference. There is a comparison for each, and no tiles. A lane that cannot compare analyses
  // them all.
  virtual BatchResults predict_changed(std::span<const InferenceRequest> requests,
                                       std::span<const Comparison> comparisons,
                                       ComparisonTurn turn);

  // Whether no other lane will have work during its next batches. The device then idles while this
  // one's thread wakes, so it polls around each batch's expected end.
  virtual void set_alone(bool /*alone*/) {}
};

// A model compiled for one device.
class Engine {
 public:
  virtual ~Engine() = default;

  // Ascending. A batch costs as much as the smallest of these that holds it.
  virtual std::vector<int> batch_sizes() const = 0;
  virtual int lane_count() const = 0;
  virtual Lane& lane(int index) = 0;

  // The frames that all its lanes would hold, had it been made with no `most_frames`.
  virtual int full_capacity() const { return batch_sizes().back() * lane_count(); }

  // About how much of a GPU's memory it holds.
  virtual std::size_t device_bytes() const { return 0; }

  // That one request may have. On a GPU, a picture and its tiles go in one batch.
  virtual int most_slots() const { return max_batch; }

  // What `tiles: auto` means for a picture of that size.
  virtual TileGrid automatic_tiles(double /*width*/, double /*height*/) const { return {}; }

  // For each batch size, the share of a batch's time that timing its stages was measured to add.
  // From 1% on, and with no timeline kept, only some batches are timed. Empty when it is free.
  virtual std::vector<double> timing_costs() const { return {}; }

  // Makes now what the lanes would otherwise make for their first predict_changed(). Safe while
  // they work, and free after the first time.
  virtual void prepare_comparisons() {}
};

// With no device, for the CPU, whose lanes take host frames only. The detector need not outlive the
// call. Throws UsageError when sizes that were asked for do not fit.
std::unique_ptr<Engine> make_engine(const model::Model& detector,
                                    const std::optional<gpu::Device>& device,
                                    const EngineOptions& options);

// About how much of that GPU's memory the engine would take, without making it. Throws as
// make_engine() does when it would not fit.
std::size_t estimate_memory(const model::Model& detector, const gpu::Device& device,
                            const EngineOptions& options);

}  // namespace saccade::engine
