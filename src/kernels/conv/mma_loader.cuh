#pragma once

#include "kernels/conv/mma_tiling.h"
#include "kernels/conv/tiled_job.cuh"
#include "kernels/conv/warp.cuh"
#include "kernels/mma.cuh"

// How the mma convolution fills shared memory. Addresses of 32 bits are in shared memory.
namespace saccade::kernels::tiled {

struct MmaJob : TileJob {
  // Where one product's 16 channels of one tap start, in bytes into a stage.
  struct Step {
    int box;
    int weights;
  };

  static constexpr int step_channels = 16;

  bool is_turing;
  bool is_pointwise;
  int row_bytes;
  int row_shift;  // A row of a box or of weights has 2 to this power of vectors.
  Divisor filters;
  int step_count;
  std::array<Step, TileLayout::max_taps * 4 + 1> steps;  // With one to read past the last.

  // Spreads any 8 rows in turn over all the banks. Moving by 8 rows does not change it.
  __device__ std::uint32_t swizzle(std::uint32_t offset) const {
    return offset ^ (offset >> 3 & (row_bytes - sizeof(HalfVector)));
  }

  __device__ bool runs_as_turing() const { return is_compiled_for_turing || is_turing; }
};

// All the block's threads copy each stage together, running ahead of the products.
class StageLoader {
 public:
  __device__ StageLoader(const MmaJob& job, std::uint32_t boxes, std::uint32_t weights,
                         int first_turn, int first_filter)
      : job_(job),
        boxes_(boxes),
        weights_(weights),
        first_filter_(first_filter),
        turn_(first_turn) {}

  // After the last tile it copies nothing, and still counts for `await`.
  __device__ void load_next() {
    const TileLayout& layout = job_.layout;
    if (turn_ < job_.tile_count) {
      const int channel =
          chunk_ * job_.tiling.chunk + (threadIdx.x & ((1 << job_.row_shift) - 1)) * vector_width;
      load_boxes(boxes_ + stage_ * layout.input_stage_bytes, channel);
      if (!layout.keeps_weights || turn_ < job_.tile_step) {
        load_weights(
            weights_ + (layout.keeps_weights ? chunk_ : stage_) * layout.weight_stage_bytes,
            channel);
      }
      stage_ = stage_ + 1 == layout.input_stages ? 0 : stage_ + 1;
      if (++chunk_ == layout.chunks) {
        chunk_ = 0;
        turn_ += job_.tile_step;
      }
    }
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group;" ::: "memory");
#endif
  }

  // Until all but the last `pending` stages are there, and every warp has got this far.
  __device__ static void await([[maybe_unused]] int pending) {
#if __CUDA_ARCH__ >= 800
    static_assert(mma_max_stages == 4);
    if (pending == 2) {
      await_copies<2>();
    } else if (pending == 1) {
      await_copies<1>();
    } else {
      await_copies<0>();
    }
#endif
    __syncthreads();
  }

 private:
  struct Source {
    int offset;   // In elements.
    bool exists;  // Or else zeros are copied.
  };

  template <int Pending>
  __device__ static void await_copies() {
    asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
  }

  __device__ static void copy_async([[maybe_unused]] std::uint32_t to,
                                    [[maybe_unused]] const __half* from,
                                    [[maybe_unused]] bool exists, [[maybe_unused]] bool is_wanted) {
#if __CUDA_ARCH__ >= 800
    asm volatile(
        "{.reg .pred p; setp.ne.u32 p, %3, 0; @p cp.async.cg.shared.global [%0], [%1], 16, %2;}" ::
            "r"(to),
        "l"(from), "r"(exists ? 16 : 0), "r"(is_wanted ? 1 : 0)
        : "memory");
#endif
  }

  __device__ static void store_shared(std::uint32_t to, const uint4& bits) {
    asm volatile("st.shared.v4.b32 [%0], {%1, %2, %3, %4};" ::"r"(to), "r"(bits.x), "r"(bits.y),
                 "r"(bits.z), "r"(bits.w)
                 : "memory");
  }

  __device__ int row_step() const { return static_cast<int>(blockDim.x) >> job_.row_shift; }

  // Several at once, since each has a long chain of arithmetic to wait for.
  template <int Count, typename Find>
  __device__ void copy_vectors(std::uint32_t& to, const __half* from, int& row, int rows,
                               Find find) const {
    const std::uint32_t byte_step = blockDim.x * sizeof(HalfVector);
    Source sources[Count];
    bool is_wanted[Count];
#pragma unroll
    for (int index = 0; index < Count; ++index, row += row_step()) {
      sources[index] = find(row);
      is_wanted[index] = row < rows;
    }
    if (job_.runs_as_turing()) {
      uint4 vectors[Count];
#pragma unroll
      for (int index = 0; index < Count; ++index) {
        vectors[index] = is_wanted[index] && sources[index].exists
                             ? __ldcg(reinterpret_cast<const uint4*>(from + sources[index].offset))
                             : uint4{};
      }
#pragma unroll
      for (int index = 0; index < Count; ++index) {
        if (is_wanted[index]) {
          store_shared(to + index * byte_step, vectors[index]);
        }
      }
    } else {
#pragma unroll
      for (int index = 0; index < Count; ++index) {
        copy_async(to + index * byte_step, from + sources[index].offset, sources[index].exists,
                   is_wanted[index]);
      }
    }
    to += Count * byte_step;
  }

  // `find` gives the Source of the thread's vector in a row.
  template <typename Find>
  __device__ void copy_rows(std::uint32_t to, const __half* from, int rows, Find find) const {
    int row = static_cast<int>(threadIdx.x) >> job_.row_shift;
    to += job_.swizzle(threadIdx.x * sizeof(HalfVector));
#pragma unroll 1
    while (row + 2 * row_step() < rows) {
      copy_vectors<4>(to, from, row, rows, find);
    }
    if (row < rows) {
      copy_vectors<2>(to, from, row, rows, find);
    }
  }

  __device__ void load_boxes(std::uint32_t to, int channel) const {
    const TileLayout& layout = job_.layout;
    const ImageShape& input = layout.input;
    const auto* const from = static_cast<const __half*>(job_.data.input);
    const unsigned width = channel < input.channels ? input.width : 0;
    if (job_.is_pointwise) {
      const int left = job_.tile_at(turn_) * job_.tiling.width;
      copy_rows(to, from, layout.box_width, [&](int row) {
        return Source{(left + row) * input.pitch + channel,
                      static_cast<unsigned>(left + row) < width};
      });
      return;
    }
    const Corner corner = corner_of(job_, turn_);
    const int first = corner.sample * input.height * input.width * input.pitch + channel;
    const unsigned height = input.height;
#pragma unroll 1
    for (int plane = 0; plane < layout.plane_count; ++plane, to += layout.box_bytes) {
      const int left = corner.x * job_.stride[1] + layout.planes[plane].left;
      const int top = corner.y * job_.stride[0] + layout.planes[plane].top;
      copy_rows(to, from, layout.box_width * layout.box_height, [&](unsigned row) {
        const unsigned x = left + job_.box_width.peel(row) * job_.stride[1];
        const unsigned y = top + row * job_.stride[0];
        return Source{first + static_cast<int>((y * input.width + x) * input.pitch),
                      x < width && y < height};
      });
    }
  }

  // Tap after tap. Of each 32 filters, 8t + 2j + e goes to row 8j + 2t + e. Of only 16, 8t + 4u +
  // 2j + e goes to row 8j + 4u + 2t + e.
  __device__ void load_weights(std::uint32_t to, int channel) const {
    const TileLayout& layout = job_.layout;
    const int swapped_bits = job_.tiling.form.filters == 16 ? 2 : 6;
    const int filters = channel < layout.input.channels ? layout.output.channels : 0;
    copy_rows(
        to, static_cast<const __half*>(job_.data.weights), layout.tap_count * job_.tiling.filters(),
        [&](unsigned tap) {
          const int row = job_.filters.peel(tap);
          const int moved = (row ^ row >> 2) & swapped_bits;
          const int filter = first_filter_ + (row ^ moved ^ moved << 2);
          return Source{
              (filter * layout.tap_count + static_cast<int>(tap)) * layout.input.channels + channel,
              filter < filters};
        });
  }

  const MmaJob& job_;
  std::uint32_t boxes_;
  std::uint32_t weights_;
  int first_filter_;
  int turn_;
  int chunk_ = 0;
  int stage_ = 0;
};

}  // namespace saccade::kernels::tiled
