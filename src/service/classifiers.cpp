#include "service/classifiers.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/host_memory.h"
#include "base/log.h"
#include "model/classifier.h"
#include "model/crop_task.h"
#include "model/families/classifier_hints.h"

namespace saccade::service {
namespace {

using Devices = std::span<const pipeline::Resources>;

template <typename Step>
auto about_classifier(const model::ClassifierOptions& options, const Step& step) {
  try {
    return step();
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{}: {}", model::subject_of(options), error.what()));
  }
}

Classifiers::Recipe recipe_for(model::ClassifierOptions options, Devices devices) {
  const pipeline::PipelineOptions& all = devices.front().options;
  Classifiers::Recipe recipe{.pipeline = {.batch = all.batch,
                                          .lanes = all.lanes,
                                          .max_wait_ms = all.max_wait_ms,
                                          .transfer = all.transfer,
                                          .completion = all.completion,
                                          .graph = all.graph}};
  std::vector<std::filesystem::path> files = model::hint_files(options.path);
  files.insert(files.end(), {options.path, options.labels});
  recipe.files = std::vector<FileStamp>(files.begin(), files.end());
  for (const pipeline::Resources& resources : devices) {
    recipe.devices.push_back(pipeline::key_of(resources.device));
  }
  options.classes.clear();
  options.confidence = 0;
  options.refresh = 0;
  options.max_crops = 0;
  options.min_side.reset();
  options.after.clear();
  recipe.options = std::move(options);
  return recipe;
}

void add_compiled(Classifiers& loaded, const model::ClassifierOptions& options, Devices devices,
                  std::size_t count) {
  const model::Classifier classifier = model::load_classifier(options);
  const model::Model& network = classifier.network;
  pipeline::ClassifierSetup setup{
      .model = std::make_shared<const result::ModelInfo>(result::ModelInfo{
          .name = network.name, .sha256 = network.sha256, .labels = network.labels}),
      .max_wait = devices.front().limits.max_wait,
      .task = classifier.task};
  for (const pipeline::Resources& resources : devices) {
    if (auto& engine = setup.engines[pipeline::key_of(resources.device)]; !engine) {
      engine =
          engine::make_engine(network, resources.device,
                              second_stage_options(resources.options, resources.device, count));
    }
  }
  log::info("{} is {}", model::subject_of(options), classifier.description);
  loaded.setups.push_back(std::move(setup));
  loaded.weights.push_back(network.weight_stamps);
}

void check_all_classes(const config::Config& config, const Engines& engines) {
  std::vector<std::string> labels;
  for (const std::shared_ptr<const CompiledNetwork>& network : engines.networks) {
    std::ranges::copy(network->model().labels, std::back_inserter(labels));
  }
  for (const model::ClassifierOptions& options : config.classifiers) {
    if (!options.after.empty()) {
      continue;
    }
    try {
      about_classifier(options, [&] { model::check_classes(options, labels); });
    } catch (const UsageError& error) {
      if (!may_have_other_models(config)) {
        throw;
      }
      log::warning("{}", error.what());
    }
  }
}

// What a kept engine's loading did not see.
void check_last(const std::vector<pipeline::ClassifierSetup>& setups) {
  const model::ClassifierOptions& options = setups.back().options;
  model::check_keys(options, setups.back().task);
  for (const pipeline::ClassifierSetup& earlier : setups) {
    if (earlier.options.name == options.after) {
      model::check_after(options, earlier.task, earlier.model->labels);
    }
  }
}

}  // namespace

result::Tags Classifiers::hashes() const {
  result::Tags named;
  for (const pipeline::ClassifierSetup& setup : setups) {
    if (setup.options.name != model::appearance_name) {
      named.emplace_back(setup.options.name, setup.model->sha256);
    }
  }
  return named;
}

std::string Classifiers::appearance_hash() const {
  const bool has_one = !setups.empty() && setups.back().options.name == model::appearance_name;
  return has_one ? setups.back().model->sha256 : "";
}

engine::EngineOptions second_stage_options(const pipeline::PipelineOptions& options,
                                           const std::optional<gpu::Device>& device,
                                           std::size_t count) {
  if (!device) {
    return {.lanes = options.lanes};
  }
  // Decoders and the pool of frames have been promised most of what is still free.
  constexpr std::size_t share = 8;
  return {.batch = options.batch,
          .lanes = options.lanes == 1 ? 1 : 2,
          .graph = options.graph,
          .memory_budget = gpu::free_memory(*device) / share / count,
          .transfer = options.transfer,
          .completion = options.completion};
}

bool may_have_other_models(const config::Config& config) {
  return config.sources.empty() || config.shard.count > 1;
}

std::vector<model::ClassifierOptions> second_stages(const config::Config& config) {
  std::vector<model::ClassifierOptions> stages = config.classifiers;
  if (config.tracker.enabled && !config.tracker.appearance.empty()) {
    stages.push_back(model::appearance_options(config.tracker.appearance));
  }
  return stages;
}

Classifiers load_classifiers(const config::Config& config, const Engines& engines,
                             const Classifiers& earlier) {
  check_all_classes(config, engines);
  const Devices devices = engines.devices;
  Classifiers loaded;
  const std::vector<model::ClassifierOptions> stages = second_stages(config);
  for (const model::ClassifierOptions& options : stages) {
    loaded.recipes.push_back(recipe_for(options, devices));
    const std::size_t same =
        std::ranges::find(earlier.recipes, loaded.recipes.back()) - earlier.recipes.begin();
    if (same < earlier.recipes.size() && graph::has_weights(options.path, earlier.weights[same])) {
      loaded.setups.push_back(earlier.setups[same]);
      loaded.weights.push_back(earlier.weights[same]);
    } else {
      about_classifier(options, [&] { add_compiled(loaded, options, devices, stages.size()); });
    }
    loaded.setups.back().options = options;
    about_classifier(options, [&] { check_last(loaded.setups); });
  }
  if (loaded.recipes != earlier.recipes || loaded.weights != earlier.weights) {
    return_free_memory();
  }
  return loaded;
}

}  // namespace saccade::service
