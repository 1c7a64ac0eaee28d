#include "model/input_shapes.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/log.h"

namespace saccade::model {
namespace {

constexpr std::array<InputSize, 4> usual_pictures{{{16, 9}, {9, 16}, {4, 3}, {3, 4}}};

// A centred picture loses whole strides of padding on both sides, so that it lies on the network's
// grids as before. Half a stride off, YOLOv5n lost 2 AP. Strides of 64 are for P6 models.
std::vector<int> steps_for(Fit fit) {
  return fit == Fit::centred ? std::vector{64} : std::vector{32, 64};
}

// An input that saves less is not worth an engine.
constexpr double largest_share = 0.9;

int area_of(InputSize size) {
  return size.width * size.height;
}

InputSize size_of(const InputFormat& input) {
  return {input.width, input.height};
}

InputSize placed_size(Fit fit, InputSize picture, InputSize input) {
  const Placement placed = place(fit, picture.width, picture.height, input.width, input.height);
  return {placed.width, placed.height};
}

}  // namespace

InputShapes::InputShapes(const InputFormat& own, Reader reader)
    : own_(own), reader_(std::move(reader)) {
  for (const int step : steps_for(own.fit)) {
    const auto trimmed = [&](int needed, int side) { return side - (side - needed) / step * step; };
    for (const InputSize picture : usual_pictures) {
      const InputSize placed = placed_size(Fit::centred, picture, size_of(own));
      add({trimmed(placed.width, own.width), trimmed(placed.height, own.height)});
    }
  }
}

void InputShapes::add(InputSize size) {
  if (area_of(size) <= largest_share * area_of(size_of(own_)) &&
      std::ranges::count(shapes_, size, &Shape::size) == 0) {
    shapes_.emplace_back().size = size;
  }
}

InputSize InputShapes::choose(InputSize picture) const {
  InputSize best = size_of(own_);
  const InputSize placed = placed_size(own_.fit, picture, best);
  for (const Shape& shape : shapes_) {
    if (!shape.is_refused && area_of(shape.size) < area_of(best) &&
        placed_size(own_.fit, picture, shape.size) == placed) {
      best = shape.size;
    }
  }
  return best;
}

std::optional<Model> InputShapes::read(InputSize size) {
  if (const std::lock_guard lock(mutex_); ahead_) {
    if (std::optional<Model> ready = std::exchange(ahead_, {}); size_of(ready->input) == size) {
      return ready;
    }
  }
  try {
    return reader_(size);
  } catch (const Error& error) {
    const auto shape = std::ranges::find(shapes_, size, &Shape::size);
    if (shape == shapes_.end()) {
      throw;
    }
    log::debug("model.size: auto cannot be {}x{}: {}", size.width, size.height, error.what());
    shape->is_refused = true;
    return std::nullopt;
  }
}

void InputShapes::read_ahead(InputSize picture) {
  std::optional<Model> model;
  while (!model && choose(picture) != size_of(own_)) {
    model = read(choose(picture));
  }
  const std::lock_guard lock(mutex_);
  ahead_ = std::move(model);
}

InputSize input_for(const Model& detector, std::optional<InputSize> picture) {
  return detector.shapes && picture ? detector.shapes->choose(*picture) : size_of(detector.input);
}

std::optional<Model> with_input(const Model& detector, InputSize input) {
  if (input == size_of(detector.input) && !detector.graph.outputs.empty()) {
    return detector;
  }
  std::optional<Model> model = detector.shapes->read(input);
  if (model) {
    model->boxes().class_thresholds = detector.boxes().class_thresholds;
    model->boxes().format.max_detections = detector.boxes().format.max_detections;
  }
  return model;
}

Model fitted_to(const Model& detector, std::optional<InputSize> picture) {
  std::optional<Model> model;
  while (!model) {
    model = with_input(detector, input_for(detector, picture));
  }
  return std::move(*model);
}

}  // namespace saccade::model
