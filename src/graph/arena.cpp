#include "graph/arena.h"

#include <algorithm>
#include <limits>
#include <tuple>

namespace saccade::graph {
namespace {

constexpr std::size_t alignment = 256;

struct Tenant {
  Storage* storage = nullptr;
  std::size_t bytes = 0;
  std::size_t first_step = std::numeric_limits<std::size_t>::max();
  std::size_t last_step = 0;

  void use(std::size_t step) {
    first_step = std::min(first_step, step);
    last_step = std::max(last_step, step);
  }
};

std::vector<View> views_of(const Step& step) {
  if (const auto* conv = std::get_if<ConvStep>(&step.work)) {
    return {conv->input, conv->output, conv->residual.value_or(conv->input)};
  }
  return std::visit(
      [](const auto& work) -> std::vector<View> {
        if constexpr (requires { work.inputs; }) {
          std::vector<View> views = work.inputs;
          views.push_back(work.output);
          return views;
        } else if constexpr (requires { work.left; }) {
          return {work.left, work.right, work.output};
        } else {
          return {work.input, work.output};
        }
      },
      step.work);
}

std::vector<Tenant> list_tenants(Plan& plan, std::span<const int> kept) {
  std::vector<Tenant> tenants;
  for (Storage& storage : plan.storages) {
    const std::size_t bytes = storage.elements * element_size(storage.element);
    tenants.push_back({&storage, (bytes + alignment - 1) / alignment * alignment});
  }
  for (std::size_t index = 0; index < plan.steps.size(); ++index) {
    for (const View& view : views_of(plan.steps[index])) {
      tenants[view.storage].use(index);
    }
  }
  for (const View& output : plan.outputs) {
    tenants[output.storage].use(plan.steps.size());
  }
  for (const int storage : kept) {
    tenants[storage].use(0);
    tenants[storage].use(plan.steps.size());
  }
  std::erase_if(tenants, [](const Tenant& tenant) {
    return tenant.storage->constant || tenant.first_step > tenant.last_step;
  });
  return tenants;
}

}  // namespace

void assign_arena(Plan& plan, std::span<const int> kept) {
  std::vector<Tenant> tenants = list_tenants(plan, kept);
  std::sort(tenants.begin(), tenants.end(), [](const Tenant& left, const Tenant& right) {
    return std::tie(right.bytes, left.storage) < std::tie(left.bytes, right.storage);
  });
  std::vector<Tenant> placed;  // By offset.
  for (const Tenant& tenant : tenants) {
    std::size_t offset = 0;
    for (const Tenant& other : placed) {
      const bool coexists =
          other.first_step <= tenant.last_step && tenant.first_step <= other.last_step;
      if (coexists && other.storage->arena_offset < offset + tenant.bytes) {
        offset = std::max(offset, other.storage->arena_offset + other.bytes);
      }
    }
    tenant.storage->arena_offset = offset;
    plan.arena_bytes = std::max(plan.arena_bytes, offset + tenant.bytes);
    const auto later = std::find_if(placed.begin(), placed.end(), [&](const Tenant& other) {
      return other.storage->arena_offset > offset;
    });
    placed.insert(later, tenant);
  }
}

}  // namespace saccade::graph
