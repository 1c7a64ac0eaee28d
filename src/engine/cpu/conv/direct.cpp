#include "engine/cpu/conv/direct.h"

#include <omp.h>

#include <algorithm>
#include <memory>

#include "engine/cpu/floats.h"
#include "engine/cpu/images.h"

// A block of output pixels gets a table of where each tap reads, with a pixel of zeros for the
// padding. So windows, strides and borders cost no copy, and one kernel serves them all.
namespace saccade::engine::cpu {
namespace {

constexpr std::int64_t most_block_pixels = 16 * strip_pixels;

// Filters that a kernel works on together.
struct Panel {
  std::int64_t first_filter;
  int filters;
  std::int64_t first_channel;
  std::int64_t weight_offset;
};

class DirectConvolution {
 public:
  DirectConvolution(const graph::ConvStep& step, const Kernels& kernels)
      : step_(step),
        kernels_(kernels),
        from_(step.input),
        to_(step.output),
        taps_(step.conv.window.size[0] * step.conv.window.size[1]),
        depth_(static_cast<int>(from_.channels / step.conv.groups)),
        depthwise_(depth_ == 1 && to_.channels == from_.channels),
        panels_(list_panels()),
        weights_(panels_.back().weight_offset + weights_in(panels_.back())),
        bias_(to_.channels + kernels.lanes),
        zeros_(from_.channels) {
    for (const Panel& panel : panels_) {
      pack(panel, step.conv.weights->reals.data());
    }
    std::ranges::copy(step.conv.bias->reals, bias_.data());
    step_.conv.weights.reset();
    blocks_ = round_up(divide_up(to_.pixels(), most_block_pixels), threads_);
  }

  std::size_t scratch_bytes() const { return threads_ * table_size() * sizeof(float*); }

  void run(const Bindings& bindings) const {
    const auto panels = std::ssize(panels_);
    // The outer loop's side is read once, and the threads divide it. The other stays in the caches.
    const bool panels_first = to_.channels * taps_ * depth_ > from_.pixels() * from_.channels;
    const Target target = target_of(step_, bias_.data(), bindings);
#pragma omp parallel num_threads(threads_)
    {
      auto* table = static_cast<const float**>(bindings.scratch_of(omp_get_thread_num(), threads_));
      std::int64_t tabled_block = -1;
#pragma omp for schedule(static) nowait
      for (std::int64_t item = 0; item < blocks_ * panels; ++item) {
        const std::int64_t block = panels_first ? item % blocks_ : item / panels;
        const std::int64_t panel = panels_first ? item / blocks_ : item % panels;
        const std::int64_t first = first_pixel(block);
        const auto pixels = static_cast<int>(first_pixel(block + 1) - first);
        if (pixels == 0) {
          continue;
        }
        const bool fresh = block != tabled_block;
        if (fresh) {
          fill_table(bindings.at(step_.input), first, pixels, table);
          tabled_block = block;
        }
        multiply(table, pixels, fresh, panel, target.at(first, panels_[panel].first_filter));
      }
    }
  }

 private:
  std::int64_t table_size() const { return taps_ * most_block_pixels; }

  std::int64_t first_pixel(std::int64_t block) const {
    const std::int64_t strips = divide_up(to_.pixels(), strip_pixels);
    return std::min(strips * block / blocks_ * strip_pixels, to_.pixels());
  }

  std::int64_t weights_in(const Panel& panel) const {
    return round_up(panel.filters, kernels_.lanes) * taps_ * depth_;
  }

  std::vector<Panel> list_panels() const {
    const int groups = depthwise_ ? 1 : step_.conv.groups;
    const std::int64_t filters = to_.channels / groups;
    const std::int64_t width = even_panel_filters(filters, kernels_);
    std::vector<Panel> panels;
    std::int64_t offset = 0;
    for (int group = 0; group < groups; ++group) {
      for (std::int64_t first = 0; first < filters; first += width) {
        panels.push_back({group * filters + first,
                          static_cast<int>(std::min(width, filters - first)),
                          depthwise_ ? first : group * depth_, offset});
        offset += weights_in(panels.back());
      }
    }
    return panels;
  }

  void pack(const Panel& panel, const float* weights) {
    const std::int64_t width = round_up(panel.filters, kernels_.lanes);
    float* packed = weights_.data() + panel.weight_offset;
    for (int channel = 0; channel < depth_; ++channel) {
      for (int filter = 0; filter < panel.filters; ++filter) {
        const float* window = weights + ((panel.first_filter + filter) * depth_ + channel) * taps_;
        for (int tap = 0; tap < taps_; ++tap) {
          packed[(std::int64_t{tap} * depth_ + channel) * width + filter] = window[tap];
        }
      }
    }
  }

  void fill_table(const float* input, std::int64_t first, int pixels, const float** table) const {
    const std::int64_t padded = round_up(pixels, strip_pixels);
    if (step_.conv.window == Window{}) {
      for (int pixel = 0; pixel < pixels; ++pixel) {
        table[pixel] = input + (first + pixel) * from_.pitch;
      }
    } else {
      for (std::int64_t done = 0; done < pixels;) {
        const std::int64_t run =
            std::min(pixels - done, to_.columns - (first + done) % to_.columns);
        fill_run(input, first + done, run, table + done, padded);
        done += run;
      }
    }
    for (int tap = 0; tap < taps_; ++tap) {
      std::fill(table + tap * padded + pixels, table + (tap + 1) * padded, zeros_.data());
    }
  }

  // For pixels of one output row.
  void fill_run(const float* input, std::int64_t first, std::int64_t count, const float** table,
                std::int64_t table_pitch) const {
    const Window& window = step_.conv.window;
    const std::int64_t sample = first / to_.columns / to_.rows;
    const std::int64_t top =
        first / to_.columns % to_.rows * window.stride[0] - window.pad_before[0];
    const std::int64_t left = first % to_.columns * window.stride[1] - window.pad_before[1];
    const std::int64_t stride = window.stride[1];
    const std::int64_t pitch = from_.pitch;
    for (int down = 0; down < window.size[0]; ++down) {
      const std::int64_t y = top + down * window.dilation[0];
      for (int across = 0; across < window.size[1]; ++across, table += table_pitch) {
        const std::int64_t x = left + across * window.dilation[1];
        std::int64_t begin = 0;
        std::int64_t end = count;
        while (begin < end && (y < 0 || y >= from_.rows || x + begin * stride < 0)) {
          table[begin++] = zeros_.data();
        }
        while (begin < end && x + (end - 1) * stride >= from_.columns) {
          table[--end] = zeros_.data();
        }
        // By addition, since the base instruction set multiplies vectors of addresses slowly.
        std::int64_t offset = from_.pixel(sample, y, x + begin * stride) * pitch;
#pragma GCC unroll 4
        for (std::int64_t pixel = begin; pixel < end; ++pixel, offset += stride * pitch) {
          table[pixel] = input + offset;
        }
      }
    }
  }

  void multiply(const float* const* table, int pixels, bool fresh, std::size_t index,
                const Target& target) const {
    const Panel& panel = panels_[index];
    const Panel& next = panels_[(index + 1) % panels_.size()];
    const auto kernel = depthwise_ ? kernels_.multiply_depthwise : kernels_.multiply;
    const std::int64_t lead = 2 * strip_pixels * step_.conv.window.stride[1] * from_.pitch;
    kernel({table, panel.first_channel, fresh ? lead : 0, taps_, depth_, pixels, panel.filters,
            weights_.data() + panel.weight_offset, weights_.data() + next.weight_offset, target});
  }

  graph::ConvStep step_;
  const Kernels& kernels_;
  Images from_;
  Images to_;
  int taps_;
  int depth_;
  bool depthwise_;
  std::vector<Panel> panels_;
  Floats weights_;
  Floats bias_;
  Floats zeros_;
  int threads_ = omp_get_max_threads();
  std::int64_t blocks_ = 0;
};

}  // namespace

Task compile_direct(const graph::ConvStep& step, const Kernels& kernels) {
  const auto convolution = std::make_shared<const DirectConvolution>(step, kernels);
  return {[convolution](const Bindings& bindings) { convolution->run(bindings); },
          convolution->scratch_bytes()};
}

}  // namespace saccade::engine::cpu
