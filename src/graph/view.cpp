#include "graph/view.h"

#include <algorithm>
#include <numeric>

namespace saccade::graph {
namespace {

View without_unit_axes(const View& view) {
  View result{view.storage, view.offset, {}, {}};
  for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
    if (view.shape[axis] != 1) {
      result.shape.push_back(view.shape[axis]);
      result.strides.push_back(view.strides[axis]);
    }
  }
  return result;
}

}  // namespace

View dense_view(int storage, const Shape& shape) {
  return {storage, 0, shape, dense_strides(shape)};
}

bool same_elements(const View& first, const View& second) {
  return without_unit_axes(first) == without_unit_axes(second);
}

bool is_dense(const View& view) {
  return same_elements(view, {view.storage, view.offset, view.shape, dense_strides(view.shape)});
}

std::vector<int> inverse(const std::vector<int>& permutation) {
  std::vector<int> result(permutation.size());
  for (std::size_t axis = 0; axis < permutation.size(); ++axis) {
    result[permutation[axis]] = static_cast<int>(axis);
  }
  return result;
}

View transposed(const View& view, const std::vector<int>& permutation) {
  View result{view.storage, view.offset, {}, {}};
  for (const int axis : permutation) {
    result.shape.push_back(view.shape[axis]);
    result.strides.push_back(view.strides[axis]);
  }
  return result;
}

View sliced(const View& view, const Shape& starts, const Shape& steps, const Shape& shape) {
  View result{view.storage, view.offset, shape, view.strides};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    result.offset += starts[axis] * view.strides[axis];
    result.strides[axis] *= steps[axis];
  }
  return result;
}

View narrowed(const View& view, int axis, std::int64_t start, std::int64_t length) {
  View result = view;
  result.offset += start * view.strides[axis];
  result.shape[axis] = length;
  return result;
}

View broadcast(const View& view, const Shape& shape) {
  View result{view.storage, view.offset, shape, Shape(shape.size(), 0)};
  const std::size_t added = shape.size() - view.shape.size();
  for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
    result.strides[added + axis] = view.shape[axis] == 1 ? 0 : view.strides[axis];
  }
  return result;
}

std::optional<View> reshaped(const View& view, const Shape& shape) {
  const View from = without_unit_axes(view);
  View result{view.storage, view.offset, shape, Shape(shape.size())};
  // From the innermost axis out: `run` elements, `stride` apart, are still to be handed out.
  std::size_t unread = from.shape.size();
  std::int64_t run = 1;
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    while (run % shape[axis] != 0) {
      if (unread == 0) {
        return std::nullopt;
      }
      --unread;
      if (run == 1) {
        stride = from.strides[unread];
      } else if (from.strides[unread] != stride * run) {
        return std::nullopt;
      }
      run *= from.shape[unread];
    }
    result.strides[axis] = stride;
    stride *= shape[axis];
    run /= shape[axis];
  }
  return result;
}

void simplify(std::span<View* const> views) {
  const View first = *views.front();
  std::vector<int> order(first.shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](int axis) { return first.shape[axis] == 1; });
  std::sort(order.begin(), order.end(),
            [&](int left, int right) { return first.strides[left] > first.strides[right]; });
  for (View* view : views) {
    *view = order.empty() ? View{view->storage, view->offset, {1}, {1}} : transposed(*view, order);
  }
  for (std::size_t axis = views.front()->shape.size() - 1; axis > 0; --axis) {
    const bool mergeable = std::all_of(views.begin(), views.end(), [&](const View* view) {
      return view->strides[axis - 1] == view->strides[axis] * view->shape[axis];
    });
    if (!mergeable) {
      continue;
    }
    for (View* view : views) {
      view->shape[axis] *= view->shape[axis - 1];
      view->shape.erase(view->shape.begin() + axis - 1);
      view->strides.erase(view->strides.begin() + axis - 1);
    }
  }
}

std::vector<std::int64_t> offsets(const View& view) {
  if (element_count(view.shape) == 0) {
    return {};
  }
  std::vector<std::int64_t> result{view.offset};
  for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
    std::vector<std::int64_t> longer;
    longer.reserve(result.size() * view.shape[axis]);
    for (const std::int64_t outer : result) {
      for (std::int64_t index = 0; index < view.shape[axis]; ++index) {
        longer.push_back(outer + index * view.strides[axis]);
      }
    }
    result = std::move(longer);
  }
  return result;
}

}  // namespace saccade::graph
