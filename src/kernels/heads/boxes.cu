// A detector's objects for each sample of a batch: thresholds, suppression and extras, with no
// limit on the number of candidates.

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <utility>

#include "base/error.h"
#include "gpu/cuda_transfer.h"
#include "kernels/heads/head.h"
#include "kernels/heads/masks.cuh"
#include "kernels/heads/tiles.cuh"

namespace saccade::kernels {
namespace {

using tasks::Candidate;
using tasks::OutputFormat;
using tasks::RawOutput;

constexpr int judge_threads = 256;
constexpr int warp_size = 32;
constexpr unsigned whole_warp = 0xFFFFFFFFU;
// Suppression takes a frame's candidates in rounds, best first, with a thread for each.
constexpr int round_size = 1024;
constexpr int most_kept = 1024;

// Unique within a frame, and larger for a better candidate: the score's bits, then its index
// reversed. Sorting by it undoes whatever order the atomics took.
using Key = std::uint64_t;
constexpr Key above_all_keys = Key{0x7F800000} << 32;

__device__ Key make_key(float score, int index) {
  return Key{__float_as_uint(score)} << 32 | ~static_cast<unsigned>(index);
}

__device__ int index_of(Key key) {
  return static_cast<int>(~static_cast<unsigned>(key));
}

struct alignas(8) StoredVerdict : tasks::Verdict {};

__global__ void __launch_bounds__(judge_threads)
    judge_candidates(OutputFormat format, const int* __restrict__ class_ids,
                     const float* __restrict__ thresholds, RawOutput output,
                     const FrameSlot* __restrict__ slots, const int* __restrict__ origins,
                     StoredVerdict* __restrict__ verdicts) {
  const int candidate = blockIdx.x * judge_threads + threadIdx.x;
  const int frame = blockIdx.y;
  const int count = candidate_count(format);
  if (candidate < count && !slots[frame].empty()) {
    const int origin = origins != nullptr ? origins[frame] : frame;
    verdicts[static_cast<std::size_t>(frame) * count + candidate] = {
        judge(format, class_ids, thresholds + origin * threshold_count(format),
              sample_of(output, format, frame), slots[frame].placement, candidate)};
  }
}

// Each warp takes its own candidates in turn, and holds each to all the others of its frame.
__global__ void __launch_bounds__(judge_threads)
    thin_out(OutputFormat format, RawOutput batch_output, const FrameSlot* __restrict__ slots,
             const StoredVerdict* __restrict__ batch_verdicts,
             StoredVerdict* __restrict__ thinned) {
  const int candidate = blockIdx.x * judge_threads + threadIdx.x;
  const int lane = threadIdx.x % warp_size;
  const int frame = blockIdx.y;
  const int count = candidate_count(format);
  if (slots[frame].empty()) {
    return;
  }
  const RawOutput output = sample_of(batch_output, format, frame);
  const std::size_t start = static_cast<std::size_t>(frame) * count;
  const StoredVerdict* verdicts = batch_verdicts + start;
  StoredVerdict own = candidate < count ? verdicts[candidate] : StoredVerdict{};
  for (unsigned waiting = __ballot_sync(whole_warp, own.class_id >= 0); waiting != 0;
       waiting &= waiting - 1) {
    const int index = candidate - lane + __ffs(waiting) - 1;
    const StoredVerdict judged = verdicts[index];
    const tasks::OrientedBox box = decode_oriented(format, output, index);
    bool is_suppressed = false;
#pragma unroll 4
    for (int other = lane; other < count; other += warp_size) {
      const StoredVerdict rival = verdicts[other];
      if (!is_suppressed && rival.class_id == judged.class_id &&
          make_key(rival.score, other) > make_key(judged.score, index)) {
        is_suppressed =
            probabilistic_iou(decode_oriented(format, output, other), box) >= format.iou;
      }
    }
    if (__any_sync(whole_warp, is_suppressed) && index == candidate) {
      own = {};
    }
  }
  if (candidate < count) {
    thinned[start + candidate] = own;
  }
}

// One block's shared memory. Every function that takes it must be called by the whole block.
struct Scratch {
  Key gathered[round_size];
  Key sorted[round_size];
  int gathered_count;
  // A count for each warp, so that the next one can go on while others still read the last.
  int kept_after[round_size / warp_size];
  // Shared variables may not have constructors.
  alignas(Candidate) std::byte kept_bytes[most_kept * sizeof(Candidate)];

  __device__ Candidate* kept() { return reinterpret_cast<Candidate*>(kept_bytes); }
};

// Counts the candidates with keys in [low, high), and gathers them if they fit.
__device__ int gather(const StoredVerdict* __restrict__ verdicts, int rows, Key low, Key high,
                      Scratch& scratch) {
  constexpr int loads_in_flight = 8;
  if (threadIdx.x == 0) {
    scratch.gathered_count = 0;
  }
  __syncthreads();
  for (int first = threadIdx.x; first < rows; first += loads_in_flight * round_size) {
    StoredVerdict loaded[loads_in_flight];
#pragma unroll
    for (int load = 0; load < loads_in_flight; ++load) {
      const int row = first + load * round_size;
      loaded[load] = row < rows ? verdicts[row] : StoredVerdict{};
    }
#pragma unroll
    for (int load = 0; load < loads_in_flight; ++load) {
      const Key key = make_key(loaded[load].score, first + load * round_size);
      if (loaded[load].class_id >= 0 && key >= low && key < high) {
        const int index = atomicAdd(&scratch.gathered_count, 1);
        if (index < round_size) {
          scratch.gathered[index] = key;
        }
      }
    }
  }
  __syncthreads();
  const int count = scratch.gathered_count;
  __syncthreads();
  return count;
}

struct Round {
  int count;
  Key low;  // Candidates below this are left for later rounds. 0 when there are none.
};

// Gathers the best candidates below `high`. When they do not all fit, bisects for a bound that
// at least half fills the round; there is one, since no two keys are equal.
__device__ Round gather_best(const StoredVerdict* verdicts, int rows, Key high, Scratch& scratch) {
  Key too_low = 0;
  Key too_high = high;
  Key low = 0;
  while (true) {
    const int count = gather(verdicts, rows, low, high, scratch);
    if (count > round_size) {
      too_low = low;
    } else if (low != 0 && count < round_size / 2) {
      too_high = low;
    } else {
      return {count, low};
    }
    low = too_low + (too_high - too_low) / 2;
  }
}

__device__ void sort_gathered(int count, Scratch& scratch) {
  if (static_cast<int>(threadIdx.x) < count) {
    const Key key = scratch.gathered[threadIdx.x];
    int rank = 0;
    for (int other = 0; other < count; ++other) {
      rank += scratch.gathered[other] > key ? 1 : 0;
    }
    scratch.sorted[rank] = key;
  }
  __syncthreads();
}

// Called by one whole warp, whose lanes hold candidates in order. Appends those that no earlier
// lane suppresses, and returns the new count.
__device__ int keep_from_warp(const OutputFormat& format, const Candidate& candidate, bool alive,
                              Candidate* kept, int count) {
  const int lane = threadIdx.x % warp_size;
  unsigned waiting = __ballot_sync(whole_warp, alive);
  while (waiting != 0 && count < format.max_detections) {
    if (lane == __ffs(waiting) - 1) {
      kept[count] = candidate;
      alive = false;
    }
    __syncwarp();
    alive = alive && !suppresses(format, kept[count], candidate);
    ++count;
    waiting = __ballot_sync(whole_warp, alive);
  }
  return count;
}

// Thread i holds the round's candidate i. Warps take turns, and between turns every candidate that
// still waits is held to the newly kept. Returns how many are kept in all.
__device__ int suppress(const OutputFormat& format, const Candidate& candidate, int candidates,
                        int kept_count, Scratch& scratch) {
  const int own_warp = threadIdx.x / warp_size;
  bool alive = static_cast<int>(threadIdx.x) < candidates;
  int checked = 0;
  for (int warp = 0; warp * warp_size < candidates && kept_count < format.max_detections; ++warp) {
    for (; alive && checked < kept_count; ++checked) {
      alive = !suppresses(format, scratch.kept()[checked], candidate);
    }
    if (warp == own_warp) {
      const int count = keep_from_warp(format, candidate, alive, scratch.kept(), kept_count);
      alive = false;
      if (threadIdx.x % warp_size == 0) {
        scratch.kept_after[warp] = count;
      }
    }
    __syncthreads();
    kept_count = scratch.kept_after[warp];
  }
  return kept_count;
}

// A block for each frame.
__global__ void __launch_bounds__(round_size)
    select_detections(BoxBatch batch, const StoredVerdict* __restrict__ batch_verdicts) {
  __shared__ Scratch scratch;
  const int frame = blockIdx.x;
  const int thread = threadIdx.x;
  const OutputFormat& format = batch.format;
  const FrameSlot& slot = batch.slots[frame];
  const RawOutput output = sample_of(batch.output, format, frame);
  const int count = candidate_count(format);
  const StoredVerdict* verdicts = batch_verdicts + static_cast<std::size_t>(frame) * count;

  int kept_count = 0;
  Key high = slot.empty() ? 0 : above_all_keys;
  while (high != 0 && kept_count < format.max_detections) {
    const Round round = gather_best(verdicts, count, high, scratch);
    sort_gathered(round.count, scratch);
    Candidate candidate;
    if (thread < round.count) {
      const int index = index_of(scratch.sorted[thread]);
      candidate = {
          {decode_box(format, output, index), verdicts[index].score, verdicts[index].class_id},
          index};
    }
    kept_count = suppress(format, candidate, round.count, kept_count, scratch);
    high = round.low;
  }

  if (thread == 0) {
    batch.counts[frame] = kept_count;
  }
  if (thread < kept_count) {
    const Candidate kept = scratch.kept()[thread];
    batch.found_in(frame)[thread] = {
        {to_display(kept.box, slot.placement), kept.score, kept.class_id}, frame, kept.index};
  }
  if (slot.parts == 1) {
    batch.write_record(frame, kept_count);
  }
}

std::size_t verdict_bytes(const OutputFormat& format, int batch) {
  return sizeof(StoredVerdict) * candidate_count(format) * batch;
}

std::size_t threshold_bytes(const OutputFormat& format, int batch) {
  return sizeof(float) * threshold_count(format) * batch;
}

class BoxKernels final : public Head {
 public:
  BoxKernels(const tasks::BoxHead& head, int max_batch);

  void begin_batch(std::span<const InferenceRequest> requests, gpu::StreamView stream) override;
  bool make_room() override { return masks_ && masks_->make_room(); }
  std::size_t result_bytes(int batch) const override {
    return BoxBatch::record_bytes(head_.format) * batch;
  }
  void launch(std::span<const float* const> outputs, const FrameSlot* slots, int batch,
              std::byte* results, gpu::StreamView stream, const int* origins) const override;
  result::Prediction read(const std::byte* results, int sample) const override;

 private:
  void send_thresholds(std::span<const InferenceRequest> requests, gpu::StreamView stream);
  void check_room(int batch) const;

  tasks::BoxHead head_;
  int max_batch_;
  std::shared_ptr<const ClassThresholds> own_scores_;
  // What the device has for each place. Holding them keeps their addresses from being used again.
  std::vector<std::shared_ptr<const ClassThresholds>> sent_scores_;
  gpu::PinnedBuffer host_thresholds_;
  gpu::DeviceBuffer thresholds_;
  gpu::DeviceBuffer class_ids_;
  gpu::DeviceBuffer verdicts_;
  gpu::DeviceBuffer thinned_;
  gpu::DeviceBuffer found_;
  gpu::DeviceBuffer counts_;
  gpu::DeviceBuffer order_;
  std::optional<MaskEncoder> masks_;
};

BoxKernels::BoxKernels(const tasks::BoxHead& head, int max_batch)
    : head_(head),
      max_batch_(max_batch),
      own_scores_(std::make_shared<const ClassThresholds>(head.class_thresholds)),
      sent_scores_(max_batch),
      host_thresholds_(threshold_bytes(head.format, max_batch)),
      thresholds_(host_thresholds_.size()),
      class_ids_(sizeof(int) * head.class_ids.size()),
      verdicts_(verdict_bytes(head.format, max_batch)),
      found_(sizeof(Found) * head.format.max_detections * max_batch),
      counts_(sizeof(int) * max_batch),
      order_(sizeof(int) * head.format.max_detections * max_batch) {
  if (head.format.max_detections > most_kept) {
    throw Error("the GPU keeps at most " + std::to_string(most_kept) + " detections in a frame");
  }
  const gpu::Stream stream;
  gpu::copy_async(class_ids_.data(), head.class_ids.data(), class_ids_.size(), stream.view());
  send_thresholds(std::vector<InferenceRequest>(max_batch), stream.view());
  if (needs_thinning(head.format)) {
    thinned_ = gpu::DeviceBuffer(verdicts_.size());
  }
  if (head.format.extra.kind == result::ExtraKind::mask) {
    masks_.emplace(max_batch, stream.view());
  }
  stream.synchronize();
}

void BoxKernels::begin_batch(std::span<const InferenceRequest> requests, gpu::StreamView stream) {
  send_thresholds(requests, stream);
  if (masks_) {
    masks_->begin_batch(stream);
  }
}

void BoxKernels::send_thresholds(std::span<const InferenceRequest> requests,
                                 gpu::StreamView stream) {
  check_room(static_cast<int>(requests.size()));
  const auto wanted = [&](int frame) -> const std::shared_ptr<const ClassThresholds>& {
    return requests[frame].class_thresholds ? requests[frame].class_thresholds : own_scores_;
  };
  int changed = 0;
  for (int frame = 0; frame < static_cast<int>(requests.size()); ++frame) {
    if (wanted(frame) != sent_scores_[frame]) {
      const std::vector<float> row = make_thresholds(head_.format, head_.class_ids, *wanted(frame));
      std::memcpy(host_thresholds_.data() + threshold_bytes(head_.format, frame), row.data(),
                  threshold_bytes(head_.format, 1));
      // Until it is sent, since a later frame's scores may be refused.
      sent_scores_[frame] = nullptr;
      changed = frame + 1;
    }
  }
  if (changed > 0) {
    // A copy engine would make the batch wait behind other lanes' uploads.
    gpu::launch_copy(thresholds_.data(), host_thresholds_.data(),
                     threshold_bytes(head_.format, changed), stream);
  }
  for (int frame = 0; frame < changed; ++frame) {
    sent_scores_[frame] = wanted(frame);
  }
}

void BoxKernels::check_room(int batch) const {
  if (batch > max_batch_) {
    throw Error("postprocessing has room for " + std::to_string(max_batch_) + " frames, not " +
                std::to_string(batch));
  }
}

void BoxKernels::launch(std::span<const float* const> outputs, const FrameSlot* slots, int batch,
                        std::byte* results, gpu::StreamView stream, const int* origins) const {
  check_room(batch);
  const RawOutput output = head_.pick(outputs);
  auto* verdicts = verdicts_.data<StoredVerdict>();
  const dim3 grid((candidate_count(head_.format) + judge_threads - 1) / judge_threads, batch);
  judge_candidates<<<grid, judge_threads, 0, stream>>>(head_.format, class_ids_.data<int>(),
                                                       thresholds_.data<float>(), output, slots,
                                                       origins, verdicts);
  gpu::check(cudaGetLastError(), "launching the scoring kernel");
  if (needs_thinning(head_.format)) {
    thin_out<<<grid, judge_threads, 0, stream>>>(head_.format, output, slots, verdicts,
                                                 thinned_.data<StoredVerdict>());
    gpu::check(cudaGetLastError(), "launching the kernel that thins out oriented boxes");
    verdicts = thinned_.data<StoredVerdict>();
  }
  const BoxBatch work{head_.format,       output, slots, results, found_.data<Found>(),
                      counts_.data<int>()};
  select_detections<<<batch, round_size, 0, stream>>>(work, verdicts);
  gpu::check(cudaGetLastError(), "launching the suppression kernel");
  if (batch > 1) {
    launch_merge_tiles(work, batch, order_.data<int>(), stream);
  }
  if (masks_) {
    masks_->launch(work, batch, stream);
  }
}

result::Prediction BoxKernels::read(const std::byte* results, int sample) const {
  const std::byte* record = results + result_bytes(sample);
  int count = 0;
  std::memcpy(&count, record, sizeof(count));
  if (count < 0 || count > head_.format.max_detections) {
    throw Error("the GPU returned a count of " + std::to_string(count) + " detections");
  }
  const tasks::ExtraFormat& extra = head_.format.extra;
  const auto* detections = reinterpret_cast<const Detection*>(record + sizeof(count));
  const std::byte* extras = record + BoxBatch::extras_offset(head_.format);
  const std::span values(reinterpret_cast<const float*>(extras),
                         static_cast<std::size_t>(count) * extra.values);
  result::Prediction found;
  found.objects.reserve(count);
  for (std::size_t index = 0; index < static_cast<std::size_t>(count); ++index) {
    static_cast<Detection&>(found.objects.emplace_back()) = detections[index];
    found.objects.back().extra =
        masks_ ? found.extras.add_mask(
                     masks_->words(reinterpret_cast<const MaskPlace*>(extras)[index]))
               : found.extras.add(extra.kind, values.subspan(index * extra.values, extra.values));
  }
  return found;
}

}  // namespace

std::unique_ptr<Head> make_head(const tasks::BoxHead& head, int max_batch) {
  return std::make_unique<BoxKernels>(head, max_batch);
}

std::size_t bytes_for_each_sample(const tasks::BoxHead& head) {
  const OutputFormat& format = head.format;
  const bool has_masks = format.extra.kind == result::ExtraKind::mask;
  return verdict_bytes(format, needs_thinning(format) ? 2 : 1) + threshold_bytes(format, 1) +
         BoxBatch::record_bytes(format) + (sizeof(Found) + sizeof(int)) * format.max_detections +
         (has_masks ? MaskEncoder::words_for_each_slot * sizeof(std::uint32_t) : 0);
}

}  // namespace saccade::kernels
