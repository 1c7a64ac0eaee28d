#pragma once

#include <cstdint>

#include "compute/area_sampling.h"

// The area filter for the tile of a network's input that a block of threads writes. The threads
// first add up the stored rows under each line of the tile, 16 bytes at a time, which reads each
// byte about once. Each then adds the few sums under its own pixels. A line runs along stored rows.
namespace saccade::kernels {

// Each thread has a square cell of pixels, and a tile's sides are counted in those.
constexpr int cell_pixels = 2;  // Along each side.
constexpr int tile_width = 32;
constexpr int tile_height = 8;
constexpr int tile_threads = tile_width * tile_height;

constexpr int load_bytes = sizeof(uint4);

// Where a plane lies in the picture, and in a line of sums.
struct Strip {
  const std::uint8_t* first_row;  // Rounded down to a whole load, which so never leaves the page.
  int pitch;
  int loads;  // In each row. None if the plane's row_owner is another.
  int owner;
  int start;  // From first_row to the plane's sample 0, in bytes.
  int step;
  bool is_loadable;
};

struct AreaTile {
  // Lines of a picture that shrinks much take several turns.
  static constexpr int most_loads = 512;

  Footprint across[tile_width * cell_pixels];
  Footprint down[tile_height * cell_pixels];
  Strip strips[3];
  uint4 sums[most_loads][2];
};

// One for each kernel, whatever the type of its samples.
__device__ __forceinline__ AreaTile& shared_tile() {
  __shared__ AreaTile tile;
  return tile;
}

// One side of the tile. The pixels beyond the picture stand for those at its edge.
struct TileSide {
  __device__ bool is_padding() const { return first + pixels <= 0 || first >= placed; }

  __device__ Footprint footprint(int pixel) const {
    return {*axis, min(max(first + pixel, 0), placed - 1)};
  }

  const AxisMap* axis;
  int first;  // In the placed picture.
  int pixels;
  int placed;
};

template <typename Sample>
__device__ Strip find_strip(const Picture& picture, int plane, const TileSide& columns) {
  const Footprint front = columns.footprint(0);
  const Footprint back = columns.footprint(columns.pixels - 1);
  const int owner = row_owner(picture, plane);
  const RowBytes bytes = find_row_bytes<Sample>(picture, owner, min(front.first(0), back.first(0)),
                                                max(front.last(0), back.last(0)));
  const auto lead = static_cast<int>(reinterpret_cast<std::uintptr_t>(bytes.begin) % load_bytes);
  const Plane& own = picture.planes[plane];
  return {bytes.begin - lead,
          own.pitch,
          owner == plane ? (lead + bytes.count + load_bytes - 1) / load_bytes : 0,
          owner,
          static_cast<int>(own.data - bytes.begin) + lead,
          own.step,
          own.pitch % load_bytes == 0 && has_dense_rows(picture)};
}

// The sums of 8-bit samples lie in pairs, and one never carries into the other.
template <typename Sample>
__device__ __forceinline__ void add_samples(uint4& sums, unsigned low, unsigned high,
                                            unsigned share) {
  constexpr unsigned first_half = sizeof(Sample) == 1 ? 0x4140 : 0x4410;
  constexpr unsigned second_half = sizeof(Sample) == 1 ? 0x4342 : 0x4432;
  sums.x += __byte_perm(low, 0, first_half) * share;
  sums.y += __byte_perm(low, 0, second_half) * share;
  sums.z += __byte_perm(high, 0, first_half) * share;
  sums.w += __byte_perm(high, 0, second_half) * share;
}

// Several rows are asked for before any is used, or the memory would mostly be idle.
template <typename Sample>
__device__ __forceinline__ void add_rows(const std::uint8_t* first_row, int pitch,
                                         const Footprint rows, int shift, uint4 (&sums)[2]) {
  constexpr int together = 4;
  uint4 low{};
  uint4 high{};
  int given = 0;
  for (int row = rows.first(shift); row <= rows.last(shift); row += together) {
    uint4 loaded[together] = {};
#pragma unroll
    for (int index = 0; index < together; ++index) {
      if (row + index <= rows.last(shift)) {
        const std::uint8_t* bytes = first_row + static_cast<std::ptrdiff_t>(row + index) * pitch;
        loaded[index] = __ldg(reinterpret_cast<const uint4*>(bytes));
      }
    }
#pragma unroll
    for (int index = 0; index < together; ++index) {
      const int so_far = rows.share_through(row + index, shift);
      add_samples<Sample>(low, loaded[index].x, loaded[index].y, so_far - given);
      add_samples<Sample>(high, loaded[index].z, loaded[index].w, so_far - given);
      given = so_far;
    }
  }
  sums[0] = low;
  sums[1] = high;
}

// All the block's threads fill the tile's sums, for `count` lines.
template <typename Sample>
__device__ __forceinline__ void add_lines(AreaTile& tile, const Picture& picture,
                                          const Footprint* lines, int count, int line_loads) {
  const int second = tile.strips[0].loads;
  const int third = second + tile.strips[1].loads;
  for (int item = threadIdx.y * tile_width + threadIdx.x; item < count * line_loads;
       item += tile_threads) {
    const int line = static_cast<int>(static_cast<unsigned>(item) / line_loads);
    const int load = item - line * line_loads;
    const int plane = load < second ? 0 : load < third ? 1 : 2;
    const int along = load - (load < second ? 0 : load < third ? second : third);
    const Strip& strip = tile.strips[plane];
    add_rows<Sample>(strip.first_row + along * load_bytes, strip.pitch, lines[line],
                     shift_down(picture, plane), tile.sums[item]);
  }
}

// The levels of one column of a cell, whose lines begin at `first_line` of the sums.
template <typename Sample>
__device__ __forceinline__ void add_columns(const AreaTile& tile, const FrameSlot& slot,
                                            const Footprint columns, int first_line, int line_loads,
                                            Rgb (&levels)[cell_pixels]) {
  constexpr int widening = sizeof(ColumnSum<Sample>) / sizeof(Sample);
  std::uint32_t totals[3][cell_pixels] = {};
  const auto adder = [&](int plane) {
    const Strip& strip = tile.strips[plane];
    const int before =
        (strip.owner > 0 ? tile.strips[0].loads : 0) + (strip.owner > 1 ? tile.strips[1].loads : 0);
    const int start = (first_line * line_loads + before) * load_bytes + strip.start;
    return [&, plane, start, step = strip.step](int sample, std::uint32_t share) {
#pragma unroll
      for (int line = 0; line < cell_pixels; ++line) {
        const int byte = start + line * line_loads * load_bytes + sample * step;
        const auto* sums = reinterpret_cast<const std::uint8_t*>(tile.sums);
        totals[plane][line] +=
            share * *reinterpret_cast<const ColumnSum<Sample>*>(sums + byte * widening);
      }
    };
  };
  columns.for_each(0, adder(0));
  columns.for_each(slot.picture.chroma_shift_x,
                   [add_u = adder(1), add_v = adder(2)](int sample, std::uint32_t share) {
                     add_u(sample, share);
                     add_v(sample, share);
                   });
#pragma unroll
  for (int line = 0; line < cell_pixels; ++line) {
    levels[line] = to_rgb(slot.color, slot.picture.matrix, mean_sample(totals[0][line]),
                          mean_sample(totals[1][line]), mean_sample(totals[2][line]));
  }
}

template <typename Sample>
__device__ __forceinline__ void describe_tile(AreaTile& tile, const Picture& picture,
                                              const TileSide& across, const TileSide& down) {
  const int thread = threadIdx.y * tile_width + threadIdx.x;
  // A warp for each job.
  if (thread < across.pixels) {
    tile.across[thread] = across.footprint(thread);
  } else if (threadIdx.y == cell_pixels && static_cast<int>(threadIdx.x) < down.pixels) {
    tile.down[threadIdx.x] = down.footprint(threadIdx.x);
  } else if (threadIdx.y == cell_pixels + 1 && threadIdx.x < 3) {
    const TileSide columns = picture.orientation.transpose ? down : across;
    tile.strips[threadIdx.x] = find_strip<Sample>(picture, threadIdx.x, columns);
  }
  __syncthreads();
}

// All the block's threads call this. Each calls write(levels) once, where levels(x, y) gives those
// of a pixel of its cell, and means nothing for one that is padding.
template <typename Sample, typename Write>
__device__ __forceinline__ void average_tile(const FrameSlot& slot, Write write) {
  constexpr int width = tile_width * cell_pixels;
  constexpr int height = tile_height * cell_pixels;
  const Placement& placed = slot.placement;
  const TileSide across{&slot.across, static_cast<int>(blockIdx.x) * width - placed.left, width,
                        placed.width};
  const TileSide down{&slot.down, static_cast<int>(blockIdx.y) * height - placed.top, height,
                      placed.height};
  if (across.is_padding() || down.is_padding()) {
    write([](int /*x*/, int /*y*/) { return Rgb{}; });
    return;
  }
  AreaTile& tile = shared_tile();
  describe_tile<Sample>(tile, slot.picture, across, down);

  const int left = threadIdx.x * cell_pixels;
  const int top = threadIdx.y * cell_pixels;
  const Strip(&strips)[3] = tile.strips;
  const int line_loads = strips[0].loads + strips[1].loads + strips[2].loads;
  // A pixel at a time, if the rows cannot be loaded so or the picture shrinks very much.
  if (!strips[0].is_loadable || !strips[1].is_loadable || !strips[2].is_loadable ||
      line_loads * cell_pixels > tile.most_loads) {
    write([&](int x, int y) {
      return filter_pixel<Sample>(slot, tile.across[left + x], tile.down[top + y]);
    });
    return;
  }

  const bool transpose = slot.picture.orientation.transpose;
  const Footprint* lines = transpose ? tile.across : tile.down;
  const Footprint* own_columns = transpose ? tile.down + top : tile.across + left;
  const int line_count = transpose ? width : height;
  const int own_line = transpose ? left : top;
  const int turn = static_cast<unsigned>(tile.most_loads / cell_pixels) / line_loads * cell_pixels;
  for (int first = 0; first < line_count; first += turn) {
    if (first > 0) {
      __syncthreads();
    }
    add_lines<Sample>(tile, slot.picture, lines + first, min(turn, line_count - first), line_loads);
    __syncthreads();
    if (own_line >= first && own_line < first + turn) {
      Rgb levels[cell_pixels][cell_pixels];
#pragma unroll
      for (int column = 0; column < cell_pixels; ++column) {
        add_columns<Sample>(tile, slot, own_columns[column], own_line - first, line_loads,
                            levels[column]);
      }
      // An index that is not a constant would put them in local memory.
      write([&](int x, int y) {
        const bool second_column = (transpose ? y : x) != 0;
        return x == y ? (second_column ? Rgb(levels[1][1]) : Rgb(levels[0][0]))
                      : (second_column ? Rgb(levels[1][0]) : Rgb(levels[0][1]));
      });
    }
  }
}

}  // namespace saccade::kernels
