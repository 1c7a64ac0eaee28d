#include <algorithm>
#include <bit>
#include <condition_variable>
#include <deque>
#include <future>
#include <list>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "base/log.h"
#include "gpu/capture_gate.h"
#include "kernels/image/jpeg.h"
#include "video/image/baseline_jpeg.h"
#include "video/image/cuda_nvjpeg.h"
#include "video/image/jpeg_batcher.h"

namespace saccade::video {
namespace {

// Starting takes about a second.
constexpr std::size_t sources_that_repay_the_start = 2000;

// One batch is checked while one is decoded and one is converted.
constexpr int worker_count = 3;

// nvJPEG keeps memory for the largest batch that it has met.
constexpr std::size_t most_batch_bytes = std::size_t{1} << 28;

constexpr std::size_t least_scratch = std::size_t{1} << 25;

template <typename Size>
Size aligned(Size size, int unit) {
  return (size + unit - 1) / unit * unit;
}

// With room for whole MCUs.
std::size_t plane_size(const jpeg::Planes& planes) {
  return static_cast<std::size_t>(planes.pitch) * aligned(planes.height, 16);
}

struct Request {
  std::shared_ptr<Buffer> coded;  // Pinned: a jpeg::Scan, and then the job's file.
  std::size_t scan_size = 0;
  NvjpegJob job;
  std::shared_ptr<Buffer> pixels;
  int pitch = 0;
  bool is_decoded = false;
  std::promise<bool> answer;
};

// What one thread needs to decode batches.
class BatchDecoder {
 public:
  // Only sound pictures reach nvJPEG, which has no way to report damage that its engines meet.
  void decode(std::span<Request> batch) {
    const bool* sound = check(batch);
    std::vector<Request*> accepted;
    for (Request& request : batch) {
      if (*sound++ && nvjpeg_.supports(request.job.file)) {
        accepted.push_back(&request);
      }
    }
    // One picture's fate must not depend on the others in its batch.
    if (!accepted.empty() && !decode_together(accepted)) {
      for (Request* request : accepted) {
        decode_together({&request, 1});
      }
    }
  }

  void finish() const { stream_.synchronize(); }

 private:
  // For one step at a time, with the stream idle.
  std::uint8_t* scratch(std::size_t bytes) {
    if (bytes > scratch_.size()) {
      scratch_ = {};
      scratch_ = gpu::DeviceBuffer(std::bit_ceil(std::max(bytes, least_scratch)));
    }
    return scratch_.data<std::uint8_t>();
  }

  const bool* check(std::span<const Request> batch) {
    std::size_t bytes = 0;
    for (const Request& request : batch) {
      bytes += request.scan_size;
    }
    kernels::JpegScans scans{};
    int count = 0;
    for (std::uint8_t* next = scratch(bytes); const Request& request : batch) {
      gpu::copy_async(next, request.coded->data, request.scan_size, stream_.view());
      scans[count++] = reinterpret_cast<jpeg::Scan*>(next);
      next += request.scan_size;
    }
    kernels::launch_jpeg_check(scans, count, verdicts_.data<bool>(), stream_.view());
    finish();
    return verdicts_.data<bool>();
  }

  bool decode_together(std::span<Request* const> requests) {
    finish();
    const std::vector<NvjpegJob> jobs = place_planes(requests);
    // It makes and frees the driver's decoders and memory as it sees fit.
    const gpu::DecoderChange change = gpu::begin_decoder_change();
    if (!nvjpeg_.decode(jobs, stream_.view())) {
      return false;
    }
    kernels::JpegConversions conversions;
    int count = 0;
    for (const Request* request : requests) {
      // A frame that was dropped unread can return to the pool while it is still being written.
      stream_.wait(request->pixels->written);
      conversions[count++] = {request->job.planes, request->pixels->data, request->pitch};
    }
    kernels::launch_jpeg_conversion(conversions, count, stream_.view());
    for (Request* request : requests) {
      gpu::check(cudaEventRecord(request->pixels->written, stream_.view()), "record a decoding");
      request->is_decoded = true;
    }
    return true;
  }

  std::vector<NvjpegJob> place_planes(std::span<Request* const> requests) {
    std::size_t bytes = 0;
    for (const Request* request : requests) {
      bytes += 3 * plane_size(request->job.planes);
    }
    std::vector<NvjpegJob> jobs;
    for (std::uint8_t* next = scratch(bytes); Request * request : requests) {
      for (std::uint8_t*& plane : request->job.planes.data) {
        plane = std::exchange(next, next + plane_size(request->job.planes));
      }
      jobs.push_back(request->job);
    }
    return jobs;
  }

  // Its kernels must not queue behind the network's.
  gpu::Stream stream_{gpu::Stream::Priority::high};
  gpu::DeviceBuffer scratch_;
  gpu::PinnedBuffer verdicts_{kernels::largest_jpeg_batch * sizeof(bool)};
  Nvjpeg nvjpeg_;
};

class CudaJpegBatcher final : public JpegBatcher {
 public:
  CudaJpegBatcher(std::shared_ptr<gpu::BufferPool> pool, bool is_required)
      : pool_(std::move(pool)),
        coded_pool_({.memory = Memory::pinned, .device_index = device_index()}),
        is_required_(is_required) {}

  ~CudaJpegBatcher() override {
    threads_.clear();
    if (!decoders_.empty()) {
      const gpu::DecoderChange change = gpu::begin_decoder_change();
      cudaSetDevice(device_index());
      decoders_.clear();
    }
  }

  std::shared_ptr<Buffer> decode(std::string_view jpeg, int pitch, int rows) override {
    const std::size_t bytes = static_cast<std::size_t>(pitch) * rows;
    const std::optional<BaselineJpeg> parsed =
        bytes <= most_batch_bytes ? BaselineJpeg::parse(jpeg) : std::nullopt;
    if (!parsed || !is_usable()) {
      return nullptr;
    }
    Request request = stage(*parsed);
    const std::shared_ptr<Buffer> pixels = request.pixels = pool_->acquire(bytes);
    request.pitch = pitch;
    std::future<bool> answer = request.answer.get_future();
    {
      const std::lock_guard lock(mutex_);
      waiting_.push_back(std::move(request));
    }
    arrived_.notify_one();
    return answer.get() ? pixels : nullptr;
  }

 private:
  int device_index() const { return pool_->options().device_index; }

  // Callers wait for the start, or it would be down to timing which pictures the CPU decodes.
  bool is_usable() {
    std::call_once(started_, [this] { start(); });
    if (!problem_.empty() && is_required_) {
      throw Error(fmt::format(
          "nvJPEG cannot be used: {}; use --decoder auto to let the CPU decode it", problem_));
    }
    return problem_.empty();
  }

  void start() {
    const gpu::DecoderChange change = gpu::begin_decoder_change();
    try {
      gpu::use_device(device_index());
      for (int index = 0; index < worker_count; ++index) {
        decoders_.emplace_back();
      }
      for (BatchDecoder& decoder : decoders_) {
        threads_.emplace_back(
            [this, &decoder](const std::stop_token& stop) { work(decoder, stop); });
      }
    } catch (const std::exception& error) {
      problem_ = error.what();
      threads_.clear();
      decoders_.clear();
      if (!is_required_) {
        log::info("decoding JPEGs on the CPU, since nvJPEG cannot be used: {}", problem_);
      }
    }
  }

  Request stage(const BaselineJpeg& jpeg) {
    Request request{.scan_size = aligned(jpeg.scan_size(), 256)};
    // Pinning is slow, so files of all sizes share buffers of a few.
    request.coded = coded_pool_.acquire(
        std::bit_ceil(std::max<std::size_t>(request.scan_size + jpeg.file_size(), 1 << 20)));
    std::uint8_t* const file = request.coded->data + request.scan_size;
    jpeg.write_scan(request.coded->data);
    jpeg.write_file(file);
    request.job = {{file, jpeg.file_size()}, jpeg.planes()};
    request.job.planes.pitch = aligned(jpeg.planes().width, 64);
    return request;
  }

  void work(BatchDecoder& decoder, const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      std::vector<Request> batch = take_batch(stop);
      if (batch.empty()) {
        continue;
      }
      bool has_failed = false;
      try {
        gpu::use_device(device_index());
        decoder.decode(batch);
        decoder.finish();
      } catch (const std::exception& error) {
        has_failed = true;
        std::call_once(warned_,
                       [&] { log::warning("decoding JPEGs on the CPU: {}", error.what()); });
      }
      for (Request& request : batch) {
        request.pixels.reset();
        request.coded.reset();
        request.answer.set_value(request.is_decoded && !has_failed);
      }
    }
  }

  std::vector<Request> take_batch(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    arrived_.wait(lock, stop, [this] { return !waiting_.empty(); });
    std::vector<Request> batch;
    for (std::size_t bytes = 0; !waiting_.empty() && batch.size() < kernels::largest_jpeg_batch;) {
      bytes += waiting_.front().pixels->size;
      if (bytes > most_batch_bytes) {
        break;
      }
      batch.push_back(std::move(waiting_.front()));
      waiting_.pop_front();
    }
    return batch;
  }

  const std::shared_ptr<gpu::BufferPool> pool_;
  gpu::BufferPool coded_pool_;
  const bool is_required_;
  std::once_flag started_;
  std::once_flag warned_;
  std::string problem_;  // Why it did not start.
  std::mutex mutex_;
  std::condition_variable_any arrived_;
  std::deque<Request> waiting_;
  std::list<BatchDecoder> decoders_;
  std::vector<std::jthread> threads_;
};

}  // namespace

std::shared_ptr<JpegBatcher> make_jpeg_batcher(DecoderChoice choice,
                                               const std::shared_ptr<gpu::BufferPool>& device_pool,
                                               std::size_t source_count) {
  const bool is_required = choice == DecoderChoice::gpu;
  if (!device_pool || choice == DecoderChoice::cpu ||
      (!is_required && source_count < sources_that_repay_the_start)) {
    return nullptr;
  }
  return std::make_shared<CudaJpegBatcher>(device_pool, is_required);
}

}  // namespace saccade::video
