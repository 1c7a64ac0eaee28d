#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "compute/sampling.h"
#include "engine/engine.h"
#include "gpu/pool.h"
#include "pipeline/options.h"
#include "saccade/model.h"

namespace saccade::embed {

// Takes callers' pictures through an engine's lanes, for Model and Classifier. Safe on any thread.
class Predictor {
 public:
  // Called once for each picture, with its index, on any thread.
  using Receiver = std::function<void(std::size_t, const result::Prediction&)>;

  // `framing` has the region and the tiles. Throws UsageError.
  Predictor(const model::Model& network, gpu::DeviceChoice device,
            const pipeline::PipelineOptions& options, pipeline::SourceOptions framing);

  // It returns or throws only when no lane reads the pictures any more.
  void predict(std::span<const Image> images, const Receiver& receiver,
               const Checkpoint& checkpoint);

  std::string device_name() const;

 private:
  using Batch = std::span<InferenceRequest>;

  std::vector<InferenceRequest> make_requests(std::span<const Image> images) const;
  std::vector<Batch> split(Batch requests) const;
  std::vector<result::Prediction> run(Batch batch, bool is_only_batch);
  std::shared_ptr<engine::Lane> take_lane(bool is_only_batch);

  const std::optional<gpu::Device> device_;
  const InputFormat input_;
  const pipeline::SourceOptions framing_;
  const std::unique_ptr<engine::Engine> engine_;
  gpu::BufferPool pool_;
  std::mutex mutex_;
  std::condition_variable lane_returned_;
  std::vector<engine::Lane*> idle_lanes_;
};

}  // namespace saccade::embed
