#pragma once

#include "engine/cpu/conv/epilogue_code.h"
#include "engine/cpu/conv/winograd_code.h"

// Each kernels_*.cpp defines a Vector and its operations, and then includes this.
namespace saccade::engine::cpu {
namespace {

// The last vector may be a part of one.
template <int Count>
SACCADE_INLINE Vector load_nth(const float* from, int index, int last_lanes) {
  return index + 1 < Count ? load(from + index * lanes)
                           : load_first(from + index * lanes, last_lanes);
}

template <int Count, bool Depthwise>
SACCADE_INLINE void accumulate(Vector (&sums)[Count][strip_pixels], const float* weights,
                               const float* const (&inputs)[strip_pixels], std::int64_t channel,
                               int last_lanes) {
  Vector factors[Count];
  SACCADE_UNROLL
  for (int index = 0; index < Count; ++index) {
    factors[index] = load(weights + index * lanes);
  }
  SACCADE_UNROLL
  for (int pixel = 0; pixel < strip_pixels; ++pixel) {
    const float* input = inputs[pixel] + channel;
    SACCADE_UNROLL
    for (int index = 0; index < Count; ++index) {
      const Vector x = Depthwise ? load_nth<Count>(input, index, last_lanes) : splat(*input);
      sums[index][pixel] = multiply_add(x, factors[index], sums[index][pixel]);
    }
  }
}

// The cache is asked for a little of the next panel with each channel, paced to reach its end with
// the last strip.
struct WeightFetcher {
  const float* next;
  int step;
  std::int64_t fetched = 0;
};

template <int Count>
SACCADE_INLINE void accumulate_channels(Vector (&sums)[Count][strip_pixels], const float*& weights,
                                        const float* const (&inputs)[strip_pixels],
                                        const Product& product, WeightFetcher& fetcher) {
  std::int64_t channel = product.source_offset;
  const std::int64_t end = channel + product.depth;
  do {
    std::int64_t pause = end;
    if (product.source_lead != 0) {
      pause = channel + line_floats < end ? channel + line_floats : end;
      SACCADE_UNROLL
      for (const float* input : inputs) {
        prefetch(input, channel + product.source_lead);
      }
    }
    do {
      prefetch<2>(fetcher.next, fetcher.fetched);
      fetcher.fetched += fetcher.step;
      accumulate<Count, false>(sums, weights, inputs, channel, lanes);
      weights += Count * lanes;
    } while (++channel < pause);
  } while (channel < end);
}

template <int Count>
SACCADE_INLINE void start_strip(Vector (&sums)[Count][strip_pixels], const float* bias) {
  SACCADE_UNROLL
  for (int index = 0; index < Count; ++index) {
    const Vector start = bias != nullptr ? load(bias + index * lanes) : splat(0);
    SACCADE_UNROLL
    for (Vector& sum : sums[index]) {
      sum = start;
    }
  }
}

template <int Count>
SACCADE_INLINE void prefetch_strip(const float* data, std::int64_t offset, std::int64_t pitch) {
  SACCADE_UNROLL
  for (int pixel = 0; pixel < strip_pixels; ++pixel) {
    SACCADE_UNROLL
    for (int filter = 0; filter < Count * lanes; filter += line_floats) {
      prefetch(data, offset + pixel * pitch + filter);
    }
  }
}

template <int Count, bool Depthwise>
SACCADE_KERNEL void multiply_panel(const Product& given) {
  // Vector stores may alias anything, so the original would be read again after each.
  const Product product = given;
  const Target& target = product.target;
  const int last_lanes = product.filters - (Count - 1) * lanes;
  const int strips = (product.pixels + strip_pixels - 1) / strip_pixels;
  WeightFetcher fetcher{product.next_weights,
                        least(line_floats, (Count * lanes + strips - 1) / strips)};
  for (int first = 0; first < product.pixels; first += strip_pixels) {
    Vector sums[Count][strip_pixels];
    start_strip(sums, target.bias);
    // Only Winograd's products have no bias, and their place is in the cache already.
    if (target.bias != nullptr) {
      prefetch_strip<Count>(target.output, (first + strip_pixels) * target.output_pitch,
                            target.output_pitch);
    }
    if (target.residual != nullptr) {
      prefetch_strip<Count>(target.residual, first * target.residual_pitch, target.residual_pitch);
    }
    const float* weights = product.weights;
    const float* const* sources = product.sources + first;
    for (int tap = 0; tap < product.taps; ++tap, sources += strips * strip_pixels) {
      const float* const inputs[strip_pixels]{sources[0], sources[1], sources[2],
                                              sources[3], sources[4], sources[5]};
      if constexpr (Depthwise) {
        accumulate<Count, true>(sums, weights, inputs, product.source_offset, last_lanes);
        weights += Count * lanes;
      } else {
        accumulate_channels(sums, weights, inputs, product, fetcher);
      }
    }
    const int pixels = least(strip_pixels, product.pixels - first);
    SACCADE_UNROLL
    for (int index = 0; index < Count; ++index) {
      finish<strip_pixels>(
          sums[index], target,
          {first, 0, 1, pixels, index * lanes, index + 1 < Count ? lanes : last_lanes});
    }
  }
}

template <bool Depthwise, int Count = panel_vectors>
SACCADE_KERNEL void multiply(const Product& product) {
  if constexpr (Count > 1) {
    if (product.filters <= (Count - 1) * lanes) {
      return multiply<Depthwise, Count - 1>(product);
    }
  }
  multiply_panel<Count, Depthwise>(product);
}

constexpr Kernels list_kernels(const char* name) {
  return {name,
          lanes,
          panel_vectors * lanes,
          multiply<false>,
          multiply<true>,
          transform_patch,
          finish_tile,
          activate_all,
          exponentiate_all};
}

}  // namespace
}  // namespace saccade::engine::cpu
