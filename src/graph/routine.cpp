#include "graph/routine.h"

#include <algorithm>
#include <array>
#include <functional>

#include "compute/routine_code.h"

namespace saccade::graph {
namespace {

// The view's shared axes, spread over the shape.
View shared_part(View view, const std::vector<int>& own_axes, int outer_axes, const Shape& shape) {
  for (const int axis : own_axes) {
    view.shape[axis + outer_axes] = 1;
  }
  view.shape.resize(shape.size());
  view.strides.resize(shape.size());
  return broadcast(view, shape);
}

void append_own_axes(View& view, const View& whole, const std::vector<int>& axes, int outer_axes) {
  for (std::size_t index = 0; index < max_own_axes; ++index) {
    view.shape.push_back(index < axes.size() ? whole.shape[axes[index] + outer_axes] : 1);
    view.strides.push_back(index < axes.size() ? whole.strides[axes[index] + outer_axes] : 0);
  }
}

double read(const Tensor* tensor, std::int64_t at) {
  return tensor->is_integer ? static_cast<double>(tensor->integers[at]) : tensor->reals[at];
}

float read(const float* numbers, std::int64_t at) {
  return numbers[at];
}

// An operand at one position.
template <typename Data>
class Operand {
 public:
  Operand() = default;
  Operand(Data* data, const View& view) : data_(data), view_(&view) {
    std::copy(view.shape.end() - max_own_axes, view.shape.end(), sizes_.begin());
    std::copy(view.strides.end() - max_own_axes, view.strides.end(), strides_.begin());
    step_ = view.strides[view.strides.size() - max_own_axes - 1];
  }

  void move_to(std::int64_t position) {
    offset_ = view_->offset;
    for (std::size_t axis = view_->shape.size() - max_own_axes; axis-- > 0;) {
      offset_ += position % view_->shape[axis] * view_->strides[axis];
      position /= view_->shape[axis];
    }
  }

  // Along the innermost shared axis.
  void advance() { offset_ += step_; }

  int size(int axis) const { return sizes_[axis]; }

  auto operator()(int i = 0, int j = 0, int k = 0) const {
    return read(data_, offset_ + i * strides_[0] + j * strides_[1] + k * strides_[2]);
  }

  void set(Data value, int i = 0) const { data_[offset_ + i * strides_[0]] = value; }

 private:
  Data* data_ = nullptr;
  const View* view_ = nullptr;
  std::int64_t offset_ = 0;
  std::int64_t step_ = 0;
  std::array<int, max_own_axes> sizes_{};
  std::array<std::int64_t, max_own_axes> strides_{};
};

template <typename Kind, typename Input, typename Output>
void run_position(Kind kind, const Input* in, const Output& out) {
  run(kind, in, out, Solo{});
}

template <typename Input, typename Output>
void run_position(TopK top, const Input* in, const Output& out) {
  if (out.size(0) == 1 || in[0].size(0) <= max_short_row) {
    return run(top, in, out, Solo{});
  }
  std::vector<std::uint64_t> keys(in[0].size(0));
  for (int index = 0; index < in[0].size(0); ++index) {
    keys[index] = rank_key(top, in[0](index), index);
  }
  std::partial_sort(keys.begin(), keys.begin() + out.size(0), keys.end(), std::greater());
  for (int index = 0; index < out.size(0); ++index) {
    out.set(index_in(keys[index]), index);
  }
}

template <typename Source, typename Number>
void run_positions(const RoutineStep& step, std::span<Source* const> storages, Number* output,
                   std::int64_t first, std::int64_t last) {
  std::array<Operand<Source>, max_routine_inputs> in;
  for (std::size_t index = 0; index < step.inputs.size(); ++index) {
    in[index] = {storages[step.inputs[index].storage], step.inputs[index]};
  }
  Operand<Number> out(output, step.output);
  const std::int64_t row = step.output.shape[step.output.shape.size() - max_own_axes - 1];
  const auto run_all = [&](auto kind) {
    for (std::int64_t position = first; position < last;) {
      for (std::size_t index = 0; index < step.inputs.size(); ++index) {
        in[index].move_to(position);
      }
      out.move_to(position);
      for (const auto end = std::min(last, (position / row + 1) * row); position < end;
           ++position) {
        run_position(kind, in.data(), out);
        for (Operand<Source>& input : in) {
          input.advance();
        }
        out.advance();
      }
    }
  };
  std::visit(run_all, step.routine);
}

}  // namespace

RoutineStep make_routine_step(const Apply& apply, const std::vector<View>& inputs,
                              const View& output, int outer_axes) {
  Shape shape = output.shape;
  for (const int axis : apply.output_axes) {
    shape[axis + outer_axes] = 1;
  }
  RoutineStep step{apply.routine, inputs,
                   shared_part(output, apply.output_axes, outer_axes, shape)};
  std::vector<View*> views{&step.output};
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    step.inputs[index] = shared_part(inputs[index], apply.input_axes[index], outer_axes, shape);
    views.push_back(&step.inputs[index]);
  }
  simplify(views);
  append_own_axes(step.output, output, apply.output_axes, outer_axes);
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    append_own_axes(step.inputs[index], inputs[index], apply.input_axes[index], outer_axes);
  }
  return step;
}

std::int64_t count_positions(const RoutineStep& step) {
  return element_count({step.output.shape.begin(), step.output.shape.end() - max_own_axes});
}

void run_routine(const RoutineStep& step, std::span<float* const> storages, std::int64_t first,
                 std::int64_t last) {
  run_positions(step, storages, storages[step.output.storage], first, last);
}

std::vector<double> fold_routine(const Apply& apply, std::span<const TensorPtr> inputs,
                                 const Shape& shape) {
  std::vector<View> views;
  std::vector<const Tensor*> storages;
  for (const TensorPtr& input : inputs) {
    views.push_back(dense_view(static_cast<int>(storages.size()), input->shape));
    storages.push_back(input.get());
  }
  const RoutineStep step = make_routine_step(apply, views, dense_view(0, shape), 0);
  std::vector<double> numbers(element_count(shape));
  run_positions<const Tensor>(step, storages, numbers.data(), 0, count_positions(step));
  return numbers;
}

}  // namespace saccade::graph
