#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>

#include "model/model.h"

// `model.size: auto`: a detector that letterboxes is given inputs with less padding than its own.
namespace saccade::model {

// The few inputs that one detector's file may be read for. Safe on any thread.
class InputShapes {
 public:
  // Throws Error for a size that the network cannot take.
  using Reader = std::function<Model(InputSize)>;

  InputShapes(const InputFormat& own, Reader reader);

  // The smallest in which the picture has the same size as in the model's own. That is a matter of
  // the picture alone, once read() has not refused it.
  InputSize choose(InputSize picture) const;

  // Nothing when the network cannot take that size, which choose() then passes over.
  std::optional<Model> read(InputSize size);

  // Does the work of the next read() for such a picture.
  void read_ahead(InputSize picture);

 private:
  struct Shape {
    InputSize size;
    std::atomic<bool> is_refused = false;
  };

  void add(InputSize size);

  const InputFormat own_;
  const Reader reader_;
  std::deque<Shape> shapes_;  // Without the model's own.
  std::mutex mutex_;
  std::optional<Model> ahead_;
};

// The input for a picture of that size. With no picture, the model's own.
InputSize input_for(const Model& detector, std::optional<InputSize> picture);

// The detector for an input that input_for() gave, with the thresholds that it has now. Nothing
// when it cannot take that one: ask for another. One with `shapes` need not have its graph.
std::optional<Model> with_input(const Model& detector, InputSize input);

// The same for the first input that it can take for such a picture.
Model fitted_to(const Model& detector, std::optional<InputSize> picture);

}  // namespace saccade::model
