#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "saccade/export.h"
#include "saccade/pipeline.h"
#include "saccade/results.h"

// Networks at work on pictures that the caller already has in memory.
namespace saccade {

// A view of a picture with three channels of 8 bits. It is read only during the call.
struct Image {
  const std::uint8_t* data = nullptr;  // The first channel of the top left pixel.
  int width = 0;
  int height = 0;
  // In bytes, of either sign. Planar pictures have 1 and width * height for the last two.
  std::ptrdiff_t row_stride = 3 * std::ptrdiff_t{width};
  std::ptrdiff_t pixel_stride = 3;
  std::ptrdiff_t channel_stride = 1;
  bool bgr = false;  // Blue comes first, as in OpenCV.
  bool on_gpu = false;
  // For a picture on the GPU: a cudaStream_t, whose work so far comes before the picture is read.
  void* stream = nullptr;
};

struct Prediction {
  int width = 0;  // The picture's.
  int height = 0;
  std::vector<Object> objects;  // Best first.
};

// Called on the caller's thread between the batches of a long call. It may throw, to end the call.
using Checkpoint = std::function<void()>;

// A config's `model`, with its `device` and `pipeline`, and the `region` and `tiles` of its
// `source_defaults`. Safe on any thread, and calls from several threads overlap.
class Model {
 public:
  // Loads and compiles it. Throws ConfigError.
  SACCADE_EXPORT explicit Model(const Configuration& configuration);
  SACCADE_EXPORT ~Model();

  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  // A prediction for each picture, of any number and any sizes. Throws std::invalid_argument for
  // one that cannot be read, and std::runtime_error when the device fails.
  SACCADE_EXPORT std::vector<Prediction> predict(std::span<const Image> images,
                                                 const Checkpoint& checkpoint = {}) const;

  Prediction predict(const Image& image) const { return std::move(predict({&image, 1}).front()); }

  SACCADE_EXPORT const std::vector<std::string>& labels() const;

  // "cpu", or such as "cuda:0".
  SACCADE_EXPORT std::string device() const;

 private:
  struct State;

  std::unique_ptr<State> state_;
};

// One of a config's `classifiers`, of any task, for whole pictures. Otherwise it is as a Model.
class Classifier {
 public:
  SACCADE_EXPORT Classifier(const Configuration& configuration, const std::string& name);
  SACCADE_EXPORT ~Classifier();

  Classifier(const Classifier&) = delete;
  Classifier& operator=(const Classifier&) = delete;

  // Nothing for a picture in which it finds nothing that reaches its `confidence`.
  SACCADE_EXPORT std::vector<std::optional<Attribute>> predict(
      std::span<const Image> images, const Checkpoint& checkpoint = {}) const;

  SACCADE_EXPORT const std::vector<std::string>& labels() const;
  SACCADE_EXPORT std::string device() const;

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace saccade
