#include "graph/plan/arena.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <tuple>

#include "graph/plan/access.h"

namespace saccade::graph {
namespace {

constexpr std::size_t alignment = 256;

constexpr int never = std::numeric_limits<int>::max();

struct Tenant {
  Storage* storage = nullptr;
  std::size_t bytes = 0;
  Progress arrives;  // What has finished before any of its uses starts.
  Progress leaves;   // What must have finished for all of them to be over.

  void use(const Progress& start, int stream, int step) {
    std::ranges::transform(arrives, start, arrives.begin(), std::ranges::min);
    leaves[stream] = std::max(leaves[stream], step);
  }

  bool precedes(const Tenant& other) const {
    return std::ranges::equal(leaves, other.arrives, std::less_equal());
  }
};

std::vector<Tenant> list_tenants(Plan& plan, std::span<const int> kept,
                                 std::span<const Progress> starts) {
  const Progress nothing(starts.empty() ? 1 : starts[0].size(), -1);
  const Progress everything(nothing.size(), never - 1);
  std::vector<Tenant> tenants;
  for (Storage& storage : plan.storages) {
    const std::size_t bytes = storage.elements * element_size(storage.element);
    tenants.push_back(
        {&storage, (bytes + alignment - 1) / alignment * alignment, everything, nothing});
  }
  for (int index = 0; index < std::ssize(plan.steps); ++index) {
    const Step& step = plan.steps[index];
    std::vector<View> views = views_read(step);
    views.push_back(view_written(step));
    for (const View& view : views) {
      tenants[view.storage].use(starts[index], step.stream, index);
    }
  }
  for (const View& output : plan.outputs) {
    tenants[output.storage].use(everything, 0, never);
  }
  for (const int storage : kept) {
    tenants[storage].use(nothing, 0, never);
  }
  std::erase_if(tenants, [&](const Tenant& tenant) {
    return tenant.storage->constant || tenant.leaves == nothing;
  });
  return tenants;
}

}  // namespace

void assign_arena(Plan& plan, std::span<const int> kept, std::span<const Progress> starts) {
  std::vector<Tenant> tenants = list_tenants(plan, kept, starts);
  std::sort(tenants.begin(), tenants.end(), [](const Tenant& left, const Tenant& right) {
    return std::tie(right.bytes, left.storage) < std::tie(left.bytes, right.storage);
  });
  std::vector<Tenant> placed;  // By offset.
  for (const Tenant& tenant : tenants) {
    std::size_t offset = 0;
    for (const Tenant& other : placed) {
      const bool coexists = !other.precedes(tenant) && !tenant.precedes(other);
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
