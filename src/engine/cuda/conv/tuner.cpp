#include "engine/cuda/conv/tuner.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <optional>
#include <vector>

#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "base/threads/cores.h"
#include "base/threads/parallel.h"
#include "base/timing/phase.h"
#include "engine/cuda/conv/trial.h"
#include "engine/plan_cache.h"
#include "saccade/version.h"

namespace saccade::engine::cuda {
namespace {

constexpr int max_workers = 32;

// Raise this when the same saved text would come to mean something else.
constexpr int plan_format = 3;

struct Layer {
  kernels::ConvShape shape;
  std::vector<Convolution> candidates;
  std::optional<Convolution> chosen;
};

class Tuner {
 public:
  explicit Tuner(const gpu::Device& device)
      : device_(device),
        cache_(cache_folder() / "plans",
               fmt::format("format {}, Saccade {}, cuDNN {}, driver {}", plan_format, version(),
                           cudnn_version(), device.driver_version)),
        handles_(std::min(available_cores(), max_workers)) {}

  void restore(const std::vector<Layer*>& layers) {
    for_each(layers, [&](Layer& layer, const CudnnHandle& handle) {
      try {
        if (const std::optional<std::string> saved = cache_.load(key_of(layer))) {
          layer.chosen = restore_convolution(handle, layer.shape, *saved);
        }
      } catch (const CudnnError& error) {
        log::debug("{}: building its plan again: {}", to_string(layer.shape), error.what());
      }
    });
  }

  void build(const std::vector<Layer*>& layers, const Round& round) {
    std::atomic<int> done = 0;
    for_each(layers, [&](Layer& layer, const CudnnHandle& handle) {
      for (const Provider* provider : round) {
        std::ranges::move(provider->build(device_, handle, layer.shape),
                          std::back_inserter(layer.candidates));
      }
      log::set_status_line("Building plans " +
                           progress_bar(++done / static_cast<double>(layers.size())));
    });
    log::set_status_line("");
  }

  void store(const std::vector<Layer*>& layers) {
    for_each(layers, [&](const Layer& layer, const CudnnHandle& /*handle*/) {
      try {
        cache_.store(key_of(layer), layer.chosen.value().save());
      } catch (const CudnnError& error) {
        log::debug("{}: its plan cannot be saved: {}", to_string(layer.shape), error.what());
      }
    });
  }

 private:
  std::string key_of(const Layer& layer) const {
    return fmt::format("{}, {} multiprocessors, code for {}, {}", device_.name,
                       device_.multiprocessors, device_.compute_capability, to_string(layer.shape));
  }

  template <typename Work>
  void for_each(const std::vector<Layer*>& layers, Work work) {
    in_parallel(layers.size(), handles_.size(), [&](std::size_t index, std::size_t worker) {
      gpu::use_device(device_.index);
      work(*layers[index], handles_[worker]);
    });
  }

  const gpu::Device& device_;
  PlanCache cache_;
  std::vector<CudnnHandle> handles_;
};

// On one thread and after all builds, so that nothing else disturbs the card.
void pick_fastest(const std::vector<Layer*>& layers) {
  std::vector<kernels::ConvShape> shapes;
  std::size_t workspace_bytes = 0;
  for (const Layer* layer : layers) {
    for (const Convolution& candidate : layer->candidates) {
      shapes.push_back(layer->shape);
      workspace_bytes = std::max(workspace_bytes, candidate.workspace_bytes);
    }
  }
  if (shapes.empty()) {
    return;
  }
  Trial trial(shapes, workspace_bytes);
  for (Layer* layer : layers) {
    float fastest = INFINITY;
    std::vector<std::string> report;
    for (const Convolution& candidate : layer->candidates) {
      const float time = trial.microseconds(layer->shape, candidate, fastest).value_or(INFINITY);
      report.push_back(fmt::format("{}: {:.1f} us", candidate.name, time));
      if (time < fastest) {
        fastest = time;
        layer->chosen = candidate;
      }
    }
    log::debug("{}: {}", to_string(layer->shape), join(report, ", "));
    layer->candidates.clear();
  }
}

std::vector<Layer*> undecided(std::vector<Layer*> layers) {
  std::erase_if(layers, [](const Layer* layer) { return layer->chosen.has_value(); });
  return layers;
}

std::ptrdiff_t count_on_cudnn(const std::vector<Layer*>& layers) {
  return std::ranges::count_if(layers, [](const Layer* layer) {
    const auto is_from = [&](const Provider& provider) {
      return layer->chosen && layer->chosen->name.starts_with(provider.name);
    };
    return is_from(fused_provider) || is_from(staged_provider) || is_from(separate_provider);
  });
}

void tune(Tuner& tuner, const std::vector<Layer*>& layers) {
  const auto start = std::chrono::steady_clock::now();
  const auto seconds = [&] {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  log::info("building plans for {} layers; later starts take them from the cache", layers.size());
  for (const Round& round : provider_rounds()) {
    const std::vector<Layer*> open = undecided(layers);
    tuner.build(open, round);
    log::debug("candidates for {} layers are built after {:.2f} s", open.size(), seconds());
    pick_fastest(open);
  }
  if (const std::vector<Layer*> open = undecided(layers); !open.empty()) {
    throw Error(fmt::format("no kernel gives right results for the convolution {}",
                            to_string(open[0]->shape)));
  }
  tuner.store(layers);
  log::info("plans built in {:.1f} s", seconds());
}

}  // namespace

Convolutions choose_convolutions(std::span<const kernels::ConvShape> shapes,
                                 const gpu::Device& device,
                                 const std::function<void()>& await_quiet) {
  std::map<std::string, Layer> layers;
  std::vector<Layer*> distinct;
  for (const kernels::ConvShape& shape : shapes) {
    if (const auto [entry, added] = layers.emplace(to_string(shape), Layer{shape}); added) {
      distinct.push_back(&entry->second);
    }
  }
  Tuner tuner(device);
  tuner.restore(distinct);
  log_phase(fmt::format("cached plans are loaded; cuDNN has {} of {} layers",
                        count_on_cudnn(distinct), distinct.size()));
  await_quiet();
  if (const std::vector<Layer*> missing = undecided(distinct); !missing.empty()) {
    tune(tuner, missing);
  }
  Convolutions chosen;
  for (auto& [key, layer] : layers) {
    chosen.emplace(key, std::move(layer.chosen.value()));
  }
  return chosen;
}

}  // namespace saccade::engine::cuda
