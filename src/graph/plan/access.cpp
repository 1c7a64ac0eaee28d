#include "graph/plan/access.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <set>

namespace saccade::graph {
namespace {

struct AddressRange {
  std::int64_t first = 0;
  std::int64_t length = 1;
};

// Covers the view's offsets, but for multiples of the period.
AddressRange footprint(const View& view, std::int64_t period) {
  AddressRange stretch{view.offset};
  for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
    if (view.strides[axis] % period != 0) {
      const std::int64_t reach = (view.shape[axis] - 1) * view.strides[axis];
      stretch.first += std::min<std::int64_t>(reach, 0);
      stretch.length += std::abs(reach);
    }
  }
  return stretch;
}

struct Access {
  int step = 0;
  View view;
  bool writes = false;
};

}  // namespace

std::vector<View> views_read(const Step& step) {
  return std::visit(
      [](const auto& work) -> std::vector<View> {
        if constexpr (requires { work.inputs; }) {
          return work.inputs;
        } else if constexpr (requires { work.parts; }) {
          std::vector<View> views;
          for (const ChainStep& part : work.parts) {
            views.insert(views.end(), part.inputs.begin(), part.inputs.end());
          }
          return views;
        } else if constexpr (requires { work.queries; }) {
          return {work.queries, work.keys, work.values};
        } else if constexpr (requires { work.left; }) {
          return {work.left, work.right};
        } else if constexpr (requires { work.residual; }) {
          return {work.input, work.residual.value_or(work.input)};
        } else {
          return {work.input};
        }
      },
      step.work);
}

const View& view_written(const Step& step) {
  return std::visit([](const auto& work) -> const View& { return work.output; }, step.work);
}

bool may_overlap(const View& first, const View& second) {
  const auto separates = [&](std::int64_t stride) {
    const std::int64_t period = std::max<std::int64_t>(std::abs(stride), 1);
    const AddressRange one = footprint(first, period);
    const AddressRange other = footprint(second, period);
    const std::int64_t gap = ((other.first - one.first) % period + period) % period;
    return gap >= one.length && gap + other.length <= period;
  };
  constexpr std::int64_t past_any_storage = std::numeric_limits<std::int64_t>::max() / 4;
  return first.storage == second.storage && !separates(past_any_storage) &&
         std::ranges::none_of(first.strides, separates) &&
         std::ranges::none_of(second.strides, separates);
}

std::vector<std::vector<int>> find_dependencies(const Plan& plan) {
  std::vector<std::vector<Access>> history(plan.storages.size());
  std::vector<std::vector<int>> dependencies;
  for (int step = 0; step < std::ssize(plan.steps); ++step) {
    std::set<int> found;
    const auto touch = [&](const View& view, bool writes) {
      for (const Access& earlier : history[view.storage]) {
        if (earlier.step != step && (writes || earlier.writes) && may_overlap(view, earlier.view)) {
          found.insert(earlier.step);
        }
      }
      history[view.storage].push_back({step, view, writes});
    };
    for (const View& view : views_read(plan.steps[step])) {
      touch(view, false);
    }
    touch(view_written(plan.steps[step]), true);
    dependencies.emplace_back(found.begin(), found.end());
  }
  return dependencies;
}

}  // namespace saccade::graph
