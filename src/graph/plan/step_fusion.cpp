#include "graph/plan/step_fusion.h"

#include <algorithm>
#include <utility>

#include "compute/splice_limits.h"
#include "graph/plan/access.h"

namespace saccade::graph {
namespace {

bool is_centred(const Window& window) {
  const auto [rows, columns] = window.pad_before;
  return window == Window{.size = {2 * rows + 1, 2 * columns + 1},
                          .pad_before = window.pad_before,
                          .pad_after = window.pad_before};
}

bool add_level(MaxPoolStep& pyramid, const MaxPoolStep& next) {
  const std::int64_t channels = pyramid.input.shape[1];
  const std::int64_t written = pyramid.output.shape[1];
  if (!is_centred(next.window) || next.window != pyramid.window ||
      next.input != narrowed(pyramid.output, 1, written - channels, channels) ||
      next.output != narrowed(pyramid.output, 1, written, channels) ||
      written + channels > pyramid.output.strides[3]) {
    return false;
  }
  pyramid.output.shape[1] += channels;
  ++pyramid.levels;
  return true;
}

// A chain that writes a single column has no axis for it.
ChainStep with_columns(ChainStep chain) {
  const auto add_axis = [](View& view) {
    view.shape.push_back(1);
    view.strides.push_back(1);
  };
  if (chain.output.strides.back() != 1) {
    add_axis(chain.output);
    std::ranges::for_each(chain.inputs, add_axis);
  }
  return chain;
}

// What the step writes, if it can be spliced.
std::optional<View> columns_of(const Step& step) {
  const auto* chain = std::get_if<ChainStep>(&step.work);
  if (chain == nullptr || chain->inputs.empty() || chain->inputs.size() > max_splice_inputs ||
      chain->output.shape.size() >= max_chain_rank ||
      std::ranges::any_of(chain->links, is_rare, &Link::function)) {
    return std::nullopt;
  }
  const ChainStep part = with_columns(*chain);
  const View& view = part.output;
  const bool short_rows = view.shape.size() > 1 && view.strides.end()[-2] <= max_splice_columns;
  // A chain that transposes has faster kernels of its own.
  return short_rows && part.inputs[0].strides.back() == 1 ? std::optional(view) : std::nullopt;
}

// The steps that fill the rows from the columns of `first` on, if there are such.
std::vector<int> find_parts(const std::vector<std::optional<View>>& columns, int first) {
  std::vector<int> parts{first};
  View whole = columns[first].value();
  const auto continues = [&](const std::optional<View>& part) {
    return part && *part == narrowed(whole, static_cast<int>(whole.shape.size() - 1),
                                     whole.shape.back(), part->shape.back());
  };
  while (whole.shape.back() < whole.strides.end()[-2] && parts.size() < max_splice_parts) {
    const auto next = std::ranges::find_if(columns, continues);
    if (next == columns.end()) {
      break;
    }
    parts.push_back(static_cast<int>(next - columns.begin()));
    whole.shape.back() += next->value().shape.back();
  }
  return whole.shape.back() == whole.strides.end()[-2] ? parts : std::vector<int>();
}

// Whether all the parts can wait until the last of them runs.
bool can_wait(const std::vector<int>& parts, const std::vector<std::vector<int>>& dependencies) {
  return std::all_of(dependencies.begin(), dependencies.begin() + std::ranges::max(parts) + 1,
                     [&](const std::vector<int>& needed) {
                       return std::ranges::find_first_of(needed, parts) == needed.end();
                     });
}

}  // namespace

void fuse_pool_pyramids(Plan& plan) {
  for (Step& step : std::exchange(plan.steps, {})) {
    const auto* pool = std::get_if<MaxPoolStep>(&step.work);
    auto* before = plan.steps.empty() ? nullptr : std::get_if<MaxPoolStep>(&plan.steps.back().work);
    if (pool == nullptr || before == nullptr || !add_level(*before, *pool)) {
      plan.steps.push_back(std::move(step));
    }
  }
}

void splice_chains(Plan& plan) {
  const std::vector<std::vector<int>> dependencies = find_dependencies(plan);
  std::vector<std::optional<View>> columns(plan.steps.size());
  for (std::size_t step = plan.feed_steps; step < plan.steps.size(); ++step) {
    columns[step] = columns_of(plan.steps[step]);
  }
  std::vector<bool> moved(plan.steps.size());
  for (int first = 0; first < std::ssize(columns); ++first) {
    const std::vector<int> parts = columns[first] ? find_parts(columns, first) : std::vector<int>();
    if (parts.size() < 2 || !can_wait(parts, dependencies)) {
      continue;
    }
    SpliceStep splice{.output = columns[first].value()};
    splice.output.shape.back() = splice.output.strides.end()[-2];
    const int last = std::ranges::max(parts);
    for (const int part : parts) {
      splice.parts.push_back(with_columns(std::get<ChainStep>(plan.steps[part].work)));
      columns[part].reset();
      moved[part] = part != last;
    }
    plan.steps[last].work = std::move(splice);
  }
  std::vector<Step> steps = std::exchange(plan.steps, {});
  for (std::size_t step = 0; step < steps.size(); ++step) {
    if (!moved[step]) {
      plan.steps.push_back(std::move(steps[step]));
    }
  }
}

}  // namespace saccade::graph
