#include "saccade/model.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/host_memory.h"
#include "base/log.h"
#include "embed/configuration.h"
#include "embed/hosting.h"
#include "embed/predictor.h"
#include "embed/translation.h"
#include "model/classifier.h"
#include "model/crop_task.h"
#include "pipeline/stages/finding.h"

namespace saccade {
namespace {

template <typename State, typename Read>
std::unique_ptr<State> load(const config::Config& config, const Read& read) {
  embed::set_up_log(config);
  const embed::CurrentGpuGuard guard;
  auto state = embed::with_public_errors([&] { return std::make_unique<State>(config, read()); });
  return_free_memory();
  return state;
}

struct NamedClassifier {
  model::ClassifierOptions options;
  model::Classifier loaded;
};

NamedClassifier read_classifier(const config::Config& config, const std::string& name) {
  const auto options = std::ranges::find(config.classifiers, name, &model::ClassifierOptions::name);
  if (options == config.classifiers.end()) {
    throw UsageError(fmt::format("the config's `classifiers` has none named {}", name));
  }
  model::Classifier loaded = model::load_classifier(*options);
  model::check_keys(*options, loaded.task);
  if (loaded.task == model::CropTask::detect && options->confidence > 0) {
    std::ranges::fill(loaded.network.boxes().class_thresholds, options->confidence);
  }
  return {*options, std::move(loaded)};
}

}  // namespace

struct Model::State {
  State(const config::Config& config, const model::Model& detector)
      : labels(detector.labels),
        predictor(detector, config.device, config.pipeline, config.source_defaults) {}

  std::vector<std::string> labels;
  embed::Predictor predictor;
};

Model::Model(const Configuration& configuration) {
  const config::Config& config = configuration.contents_->config;
  state_ = load<State>(config, [&] {
    if (!config.classifiers.empty()) {
      log::warning("a Model does not run `classifiers`: give its boxes' crops to a Classifier");
    }
    return model::load_detector(pipeline::resolve(config.source_defaults.model, config.model));
  });
}

Model::~Model() = default;

std::vector<Prediction> Model::predict(std::span<const Image> images,
                                       const Checkpoint& checkpoint) const {
  const embed::CurrentGpuGuard guard;
  std::vector<Prediction> predictions(images.size());
  const auto receive = [&](std::size_t index, const result::Prediction& found) {
    predictions[index] = {images[index].width, images[index].height,
                          embed::translate(found.objects, found.extras, state_->labels)};
  };
  state_->predictor.predict(images, receive, checkpoint);
  return predictions;
}

const std::vector<std::string>& Model::labels() const {
  return state_->labels;
}

std::string Model::device() const {
  return state_->predictor.device_name();
}

struct Classifier::State {
  State(const config::Config& config, const NamedClassifier& named)
      : stage{.options = named.options,
              .model = std::make_shared<const result::ModelInfo>(
                  result::ModelInfo{.labels = named.loaded.network.labels}),
              .task = named.loaded.task},
        predictor(named.loaded.network, config.device, config.pipeline, {}) {}

  pipeline::Classifier stage;
  embed::Predictor predictor;
};

Classifier::Classifier(const Configuration& configuration, const std::string& name) {
  const config::Config& config = configuration.contents_->config;
  state_ = load<State>(config, [&] { return read_classifier(config, name); });
}

Classifier::~Classifier() = default;

std::vector<std::optional<Attribute>> Classifier::predict(std::span<const Image> images,
                                                          const Checkpoint& checkpoint) const {
  const embed::CurrentGpuGuard guard;
  std::vector<std::optional<Attribute>> answers(images.size());
  const auto receive = [&](std::size_t index, const result::Prediction& found) {
    const std::optional<pipeline::Finding> finding = pipeline::interpret(state_->stage, found);
    if (finding && pipeline::is_reported(state_->stage, finding->attribute)) {
      answers[index] = embed::translate(finding->attribute);
    }
  };
  state_->predictor.predict(images, receive, checkpoint);
  return answers;
}

const std::vector<std::string>& Classifier::labels() const {
  return state_->stage.model->labels;
}

std::string Classifier::device() const {
  return state_->predictor.device_name();
}

}  // namespace saccade
