#include "engine/cpu/conv/winograd.h"

#include <omp.h>

#include <algorithm>
#include <array>
#include <memory>

#include "engine/cpu/conv/winograd_weights.h"
#include "engine/cpu/floats.h"
#include "engine/cpu/images.h"

// A block of tiles is transformed, multiplied point by point, and transformed back, while it stays
// in the caches. Its scratch is [phase][point][tile][channel].
namespace saccade::engine::cpu {
namespace {

constexpr int most_block_tiles = 17 * strip_pixels;

struct Block {
  std::int64_t first;
  int tiles;
};

struct Corner {
  std::int64_t sample;
  std::int64_t row;
  std::int64_t column;
};

class WinogradConvolution {
 public:
  WinogradConvolution(const graph::ConvStep& step, const Kernels& kernels)
      : step_(step),
        kernels_(kernels),
        from_(step.input),
        to_(step.output),
        down_(divide_up(to_.rows, tile_side)),
        across_(divide_up(to_.columns, tile_side)),
        tiles_(to_.samples * down_ * across_),
        patch_pitch_(round_up(from_.channels, kernels.lanes)),
        weights_(step.conv, kernels),
        bias_(weights_.padded_filters()),
        zeros_(from_.channels) {
    std::ranges::copy(step.conv.bias->reals, bias_.data());
    step_.conv.weights.reset();
    choose_blocks();
  }

  std::size_t scratch_bytes() const {
    return (together_ ? patch_floats() + patch_points * point_pitch_
                      : threads_ * (patch_floats() + point_pitch_)) *
           sizeof(float);
  }

  void run(const Bindings& bindings) const {
    const Target target = target_of(step_, bias_.data(), bindings);
#pragma omp parallel num_threads(threads_)
    if (together_) {
      run_together(bindings.at(step_.input), static_cast<float*>(bindings.scratch), target);
    } else {
      void* scratch = bindings.scratch_of(omp_get_thread_num(), threads_);
      run_apart(bindings.at(step_.input), static_cast<float*>(scratch), target);
    }
  }

 private:
  // Each block reads all the weights. So where they outgrow a core's cache, blocks are large, and
  // where that leaves too few, the threads divide the points of each block instead.
  void choose_blocks() {
    constexpr std::size_t cached_bytes = 512 << 10;
    const std::int64_t strips = divide_up(tiles_, strip_pixels);
    const bool heavy = weights_.bytes() > cached_bytes;
    const std::int64_t wanted = heavy ? 5 : 4;
    together_ = threads_ > 1 && weights_.bytes() > 2 * cached_bytes && strips < 3 * threads_;
    blocks_ = together_ ? divide_up(tiles_, most_block_tiles)
                        : round_up(divide_up(strips, wanted), threads_);
    // An odd number of cache lines, or a tile's points would all fall in a few of the cache's sets.
    const std::int64_t floats = divide_up(strips, blocks_) * strip_pixels *
                                std::max(patch_pitch_, weights_.padded_filters());
    point_pitch_ = (divide_up(floats, line_floats) | 1) * line_floats;
  }

  std::int64_t patch_floats() const {
    return std::ssize(weights_.phases()) * patch_points * point_pitch_;
  }

  Block block_at(std::int64_t index) const {
    const std::int64_t strips = divide_up(tiles_, strip_pixels);
    const std::int64_t first = strips * index / blocks_ * strip_pixels;
    const std::int64_t end = std::min(strips * (index + 1) / blocks_ * strip_pixels, tiles_);
    return {first, static_cast<int>(end - first)};
  }

  Corner corner_of(std::int64_t tile) const {
    return {tile / across_ / down_, tile / across_ % down_ * tile_side, tile % across_ * tile_side};
  }

  // Each point's products overwrite the inputs of the point before it.
  void run_apart(const float* input, float* products, const Target& target) const {
    float* patches = products + point_pitch_;
#pragma omp for schedule(static) nowait
    for (std::int64_t index = 0; index < blocks_; ++index) {
      const Block block = block_at(index);
      if (block.tiles == 0) {
        continue;
      }
      for (int tile = 0; tile < block.tiles; ++tile) {
        transform_patches(input, block, tile, patches);
      }
      for (const WinogradWeights::Point& point : weights_.points()) {
        multiply(patches, block.tiles, point, products);
      }
      for (int tile = 0; tile < block.tiles; ++tile) {
        finish_tile(products, block, tile, target);
      }
    }
  }

  void run_together(const float* input, float* patches, const Target& target) const {
    float* products = patches + patch_floats();
    for (std::int64_t index = 0; index < blocks_; ++index) {
      const Block block = block_at(index);
#pragma omp for schedule(static)
      for (int tile = 0; tile < block.tiles; ++tile) {
        transform_patches(input, block, tile, patches);
      }
#pragma omp for schedule(dynamic, 2)
      for (const WinogradWeights::Point& point : weights_.points()) {
        multiply(patches, block.tiles, point, products);
      }
#pragma omp for schedule(static) nowait
      for (int tile = 0; tile < block.tiles; ++tile) {
        finish_tile(products, block, tile, target);
      }
    }
  }

  void transform_patches(const float* input, const Block& block, int tile, float* patches) const {
    const Corner corner = corner_of(block.first + tile);
    const Window& window = step_.conv.window;
    const int stride = window.stride[0];
    float* points = patches + tile * patch_pitch_;
    for (const Phase& phase : weights_.phases()) {
      const int first = phase.points.first;
      const std::int64_t top = (corner.row - first) * stride + phase.row - window.pad_before[0];
      const std::int64_t left =
          (corner.column - first) * stride + phase.column - window.pad_before[1];
      const PatchPixels pixels = list_pixels(input, {corner.sample, top, left}, stride);
      kernels_.transform_patch(
          pixels.data(), 2 * tile_side * stride * from_.pitch,
          {points, point_pitch_, static_cast<int>(from_.channels), phase.points});
      points += patch_points * point_pitch_;
    }
  }

  using PatchPixels = std::array<const float*, patch_points>;

  PatchPixels list_pixels(const float* input, const Corner& corner, int stride) const {
    PatchPixels pixels;
    const int reach = (patch_side - 1) * stride;
    const bool all_inside = corner.row >= 0 && corner.row + reach < from_.rows &&
                            corner.column >= 0 && corner.column + reach < from_.columns;
    for (int down = 0; down < patch_side; ++down) {
      const std::int64_t y = corner.row + down * stride;
      const std::int64_t origin = from_.pixel(corner.sample, y, 0);
#pragma GCC unroll 6
      for (int across = 0; across < patch_side; ++across) {
        const std::int64_t x = corner.column + across * stride;
        const bool inside = all_inside || (y >= 0 && y < from_.rows && x >= 0 && x < from_.columns);
        pixels[down * patch_side + across] =
            inside ? input + (origin + x) * from_.pitch : zeros_.data();
      }
    }
    return pixels;
  }

  void multiply(const float* patches, int tiles, const WinogradWeights::Point& point,
                float* products) const {
    std::array<const float*, most_phases * most_block_tiles> sources;
    // The last strip may read stale tiles, whose products are dropped.
    const std::int64_t padded = round_up(tiles, strip_pixels);
    const std::int64_t pitch = patch_pitch_;
    const float** table = sources.data();
    for (const int phase : point.phases) {
      const float* first = patches + (phase * patch_points + point.index) * point_pitch_;
#pragma omp simd
      for (std::int64_t tile = 0; tile < padded; ++tile) {
        table[tile] = first + tile * pitch;
      }
      table += padded;
    }
    Product product{.sources = sources.data(),
                    .taps = static_cast<int>(point.phases.size()),
                    .depth = static_cast<int>(from_.channels),
                    .pixels = tiles,
                    .next_weights = weights_.at(point)};
    const std::int64_t filters = weights_.padded_filters();
    for (std::int64_t first = 0; first < filters; first += weights_.panel_filters()) {
      product.filters = static_cast<int>(std::min(weights_.panel_filters(), filters - first));
      product.weights = product.next_weights;
      product.next_weights += from_.channels * product.taps * product.filters;
      product.target = {products + point.index * point_pitch_ + first, filters};
      kernels_.multiply(product);
    }
  }

  void finish_tile(float* products, const Block& block, int tile, const Target& target) const {
    const Corner corner = corner_of(block.first + tile);
    const TileExtent extent{
        static_cast<int>(std::min<std::int64_t>(tile_side, to_.rows - corner.row)),
        static_cast<int>(std::min<std::int64_t>(tile_side, to_.columns - corner.column)),
        to_.columns};
    kernels_.finish_tile({products + tile * weights_.padded_filters(), point_pitch_,
                          static_cast<int>(to_.channels), weights_.phases().front().points},
                         extent, target.at(to_.pixel(corner.sample, corner.row, corner.column), 0));
  }

  graph::ConvStep step_;
  const Kernels& kernels_;
  Images from_;
  Images to_;
  std::int64_t down_;
  std::int64_t across_;
  std::int64_t tiles_;
  std::int64_t patch_pitch_;
  WinogradWeights weights_;
  Floats bias_;
  Floats zeros_;
  int threads_ = omp_get_max_threads();
  bool together_ = false;
  std::int64_t blocks_ = 0;
  std::int64_t point_pitch_ = 0;
};

}  // namespace

// With few channels the transforms take the time saved, and with few tiles the larger weights do.
bool suits_winograd(const graph::ConvStep& step) {
  const Window& window = step.conv.window;
  if (window.size != std::array{3, 3} || window.dilation != std::array{1, 1} ||
      step.conv.groups != 1) {
    return false;
  }
  const Images to(step.output);
  const std::int64_t channels = step.input.shape[1];
  const std::int64_t tiles = divide_up(to.rows, tile_side) * divide_up(to.columns, tile_side);
  const std::int64_t pixels_per_tile = to.rows * to.columns / std::max<std::int64_t>(tiles, 1);
  if (window.stride == std::array{1, 1}) {
    return channels >= 8 && tiles >= 9 && pixels_per_tile >= 8;
  }
  return window.stride == std::array{2, 2} && channels >= 16 && tiles >= 36 &&
         pixels_per_tile >= 13;
}

Task compile_winograd(const graph::ConvStep& step, const Kernels& kernels) {
  const auto convolution = std::make_shared<const WinogradConvolution>(step, kernels);
  return {[convolution](const Bindings& bindings) { convolution->run(bindings); },
          convolution->scratch_bytes()};
}

}  // namespace saccade::engine::cpu
