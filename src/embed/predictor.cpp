#include "embed/predictor.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <map>
#include <stdexcept>
#include <utility>

#include "base/error.h"
#include "embed/images.h"
#include "model/model.h"
#include "pipeline/inference/framing.h"
#include "pipeline/sizing/budget.h"
#include "tasks/segment/mask.h"

namespace saccade::embed {
namespace {

engine::EngineOptions engine_options(const pipeline::PipelineOptions& options, bool on_gpu,
                                     TileGrid tiles) {
  // On the CPU, lanes divide the cores, and a single picture would get only one lane's share.
  return {.batch = options.batch,
          .lanes = options.lanes == 0 && !on_gpu ? 1 : options.lanes,
          .graph = options.graph,
          .transfer = options.transfer,
          .completion = options.completion,
          .tiles = {tiles}};
}

gpu::PoolOptions pool_options(const pipeline::PipelineOptions& options,
                              const std::optional<gpu::Device>& device) {
  gpu::PoolOptions pool{.memory = gpu::frame_memory(options.transfer),
                        .device_index = device ? device->index : 0};
  if (options.host_memory_mb > 0) {
    pool.budget = options.host_memory_mb * pipeline::megabyte;
  }
  return pool;
}

using StreamMarks = std::map<void*, std::shared_ptr<CUevent_st>>;

// Makes the request's lane wait for the work that writes the picture.
void follow_producer(InferenceRequest& request, const Image& image,
                     const std::optional<gpu::Device>& device, StreamMarks& marks) {
  if (!device) {
    throw std::invalid_argument(
        "it is on a GPU, and the model on the CPU; copy it to the host, or set `device`");
  }
  if constexpr (SACCADE_WITH_CUDA) {
    check_on_gpu(image.data, *device);
    std::shared_ptr<CUevent_st>& mark = marks[image.stream];
    mark = mark ? mark : mark_stream(image.stream, *device);
    const auto kept =
        std::make_shared<std::pair<Buffer, std::shared_ptr<CUevent_st>>>(*request.buffer, mark);
    kept->first.written = mark.get();
    request.buffer = {kept, &kept->first};
  }
}

// Padding costs as much as a picture does, so a size is taken only if it will be over half full.
int size_for(const std::vector<int>& sizes, std::int64_t slots) {
  const auto holding = std::ranges::lower_bound(sizes, slots);
  const bool is_worth_it =
      holding != sizes.end() && (holding == sizes.begin() || 2 * slots > *holding);
  return is_worth_it ? *holding : *std::prev(holding);
}

}  // namespace

Predictor::Predictor(const model::Model& network, gpu::DeviceChoice device,
                     const pipeline::PipelineOptions& options, pipeline::SourceOptions framing)
    : device_(gpu::select_device(device)),
      input_(network.input),
      framing_(std::move(framing)),
      engine_(engine::make_engine(network, device_,
                                  engine_options(options, device_.has_value(), framing_.tiles))),
      pool_(pool_options(options, device_)) {
  pipeline::check_tiles(framing_, *engine_);
  for (int index = 0; index < engine_->lane_count(); ++index) {
    idle_lanes_.push_back(&engine_->lane(index));
  }
}

void Predictor::predict(std::span<const Image> images, const Receiver& receiver,
                        const Checkpoint& checkpoint) {
  std::vector<InferenceRequest> requests = make_requests(images);
  const std::vector<Batch> batches = split(requests);
  std::atomic<std::size_t> next = 0;
  const auto work = [&](const Checkpoint& between) {
    try {
      for (std::size_t index = next++; index < batches.size(); index = next++) {
        std::size_t place = batches[index].data() - requests.data();
        for (result::Prediction& prediction : run(batches[index], batches.size() == 1)) {
          tasks::drop_empty_masks(prediction.objects, prediction.extras);
          receiver(place++, prediction);
        }
        if (between && next < batches.size()) {
          between();
        }
      }
    } catch (...) {
      next = batches.size();
      throw;
    }
  };
  // This thread drives a lane too, so one batch needs no other. A future waits when it is
  // destroyed.
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < std::min<std::size_t>(batches.size(), engine_->lane_count())) {
    helpers.push_back(std::async(std::launch::async, work, Checkpoint()));
  }
  work(checkpoint);
  std::ranges::for_each(helpers, &std::future<void>::get);
}

std::string Predictor::device_name() const {
  return device_ ? fmt::format("cuda:{}", device_->index) : "cpu";
}

std::vector<InferenceRequest> Predictor::make_requests(std::span<const Image> images) const {
  std::vector<InferenceRequest> requests;
  requests.reserve(images.size());
  StreamMarks marks;
  for (const Image& image : images) {
    try {
      InferenceRequest request = borrow(image);
      pipeline::set_framing(request, framing_, *engine_);
      if (image.on_gpu) {
        follow_producer(request, image, device_, marks);
      }
      requests.push_back(std::move(request));
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument(fmt::format("picture {}: {}", requests.size(), error.what()));
    }
  }
  return requests;
}

std::vector<Predictor::Batch> Predictor::split(Batch requests) const {
  const std::vector<int> sizes = engine_->batch_sizes();
  std::int64_t left = 0;
  for (const InferenceRequest& request : requests) {
    left += request.tiles.slots();
  }
  std::vector<Batch> batches;
  while (!requests.empty()) {
    const int room = size_for(sizes, left);
    int slots = requests.front().tiles.slots();
    std::size_t count = 1;
    for (; count < requests.size() && slots + requests[count].tiles.slots() <= room; ++count) {
      slots += requests[count].tiles.slots();
    }
    batches.push_back(requests.first(count));
    requests = requests.subspan(count);
    left -= slots;
  }
  return batches;
}

std::vector<result::Prediction> Predictor::run(Batch batch, bool is_only_batch) {
  // The lane comes first, which bounds the staged pictures however many threads call.
  const std::shared_ptr<engine::Lane> lane = take_lane(is_only_batch);
  std::vector<InferenceRequest> staged(batch.begin(), batch.end());
  for (InferenceRequest& request : staged) {
    const bool crosses_as_it_is = pool_.options().memory == Memory::pageable && is_dense(request);
    if (device_ && request.buffer->memory != Memory::device && !crosses_as_it_is) {
      stage(request, input_, pool_);
    }
  }
  return lane->predict(staged);
}

std::shared_ptr<engine::Lane> Predictor::take_lane(bool is_only_batch) {
  std::unique_lock lock(mutex_);
  lane_returned_.wait(lock, [&] { return !idle_lanes_.empty(); });
  engine::Lane* taken = idle_lanes_.back();
  const bool are_all_idle = std::ssize(idle_lanes_) == engine_->lane_count();
  taken->set_alone(are_all_idle && (is_only_batch || engine_->lane_count() == 1));
  idle_lanes_.pop_back();
  lock.unlock();
  return {taken, [this](engine::Lane* lane) {
            const std::lock_guard returning(mutex_);
            idle_lanes_.push_back(lane);
            lane_returned_.notify_one();
          }};
}

}  // namespace saccade::embed
