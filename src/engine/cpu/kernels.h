#pragma once

#include <cstdint>
#include <vector>

#include "compute/operations.h"

// For functions of a file that has named its SACCADE_INSTRUCTIONS. A compiler flag would also reach
// the headers' inline functions, and the linker could give those copies to callers on any CPU.
// Sanitizers would keep the sums out of registers, so the tests fence the kernels' memory instead.
#define SACCADE_KERNEL \
  __attribute__((target(SACCADE_INSTRUCTIONS), no_sanitize("address", "thread", "undefined")))
#define SACCADE_INLINE SACCADE_KERNEL __attribute__((always_inline)) inline

// The inner loops of convolutions, built once for each instruction set.
namespace saccade::engine::cpu {

// A kernel keeps the sums of this many pixels in registers.
constexpr int strip_pixels = 6;
constexpr int most_panel_filters = 64;
constexpr int line_floats = 16;  // In a cache line.

// Where sums go, and what happens to them on the way. Pitches are from one pixel to the next.
struct Target {
  float* output = nullptr;
  std::int64_t output_pitch = 0;
  const float* bias = nullptr;  // Padded to whole vectors, or null for none.
  const float* residual = nullptr;
  std::int64_t residual_pitch = 0;
  Epilogue epilogue;

  Target at(std::int64_t pixel, std::int64_t filter) const {
    Target moved = *this;
    moved.output += pixel * output_pitch + filter;
    moved.bias += bias != nullptr ? filter : 0;
    moved.residual += residual != nullptr ? pixel * residual_pitch + filter : 0;
    return moved;
  }
};

// Some pixels times one panel of filters.
struct Product {
  // [tap][pixel], with the pixels padded to whole strips. All must be readable.
  const float* const* sources = nullptr;
  std::int64_t source_offset = 0;  // Added to each.
  std::int64_t source_lead = 0;    // From a source to one that is worth fetching meanwhile.
  int taps = 1;
  int depth = 1;  // Channels in a tap.
  int pixels = 0;
  int filters = 0;                      // At most a panel.
  const float* weights = nullptr;       // [tap][channel][filter], padded to whole vectors.
  const float* next_weights = nullptr;  // Fetched into the cache meanwhile.
  Target target;
};

// Winograd's F(4x4, 3x3) makes a tile of outputs from a patch of inputs, with one multiplication
// for each point of the patch.
constexpr int tile_side = 4;
constexpr int patch_side = 6;
constexpr int patch_points = patch_side * patch_side;

// It evaluates polynomials at 0, infinity and both signs of these. Roots that are nearly each
// other's inverses round less than the usual 1 and 2.
constexpr float near_root = 0.625F;
constexpr float far_root = 1.5F;

// The points in use, and the pixels of a patch that they depend on.
struct PointRange {
  int first = 0;  // Along both axes: 0 or 1.
  int row_end = patch_side;
  int column_end = patch_side;
};

// One patch's or tile's transform: for each point, down each column in turn, the channels padded to
// whole vectors.
struct Points {
  float* data = nullptr;
  std::int64_t pitch = 0;
  int channels = 0;
  PointRange range;
};

// The part of a tile that lies in the image.
struct TileExtent {
  int rows = 0;
  int columns = 0;
  std::int64_t image_columns = 0;
};

struct Kernels {
  const char* name;
  int lanes;  // Floats in a vector.
  int panel_filters;
  void (*multiply)(const Product& product);
  // Each filter reads only its own channel, and the depth is 1.
  void (*multiply_depthwise)(const Product& product);
  void (*transform_patch)(const float* const* pixels, std::int64_t lead, const Points& points);
  void (*finish_tile)(const Points& points, const TileExtent& extent, const Target& target);
  // The results may be the values.
  void (*activate)(Function function, const float* values, float* results, int count);
  void (*exponentiate)(const float* values, float* results, int count);
};

#ifdef __x86_64__
extern const Kernels avx512_kernels;
extern const Kernels avx2_kernels;
#endif

// Those that this CPU can run, the fastest first.
std::vector<const Kernels*> usable_kernels();

// Null when there are none.
const Kernels* fastest_kernels();

constexpr std::int64_t divide_up(std::int64_t count, std::int64_t part) {
  return (count + part - 1) / part;
}

constexpr std::int64_t round_up(std::int64_t count, std::int64_t multiple) {
  return divide_up(count, multiple) * multiple;
}

// Panels are of even widths, since a narrow one loads more for each multiplication.
constexpr std::int64_t even_panel_filters(std::int64_t filters, const Kernels& kernels) {
  return round_up(divide_up(filters, divide_up(filters, kernels.panel_filters)), kernels.lanes);
}

// A hint, so the address need not be valid. It counts as an integer for that reason.
template <int Locality = 3>
__attribute__((always_inline)) inline void prefetch(const float* base, std::int64_t offset) {
  const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(base) + offset * sizeof(float);
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, Locality);
}

}  // namespace saccade::engine::cpu
