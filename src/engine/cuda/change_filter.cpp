#include "engine/cuda/change_filter.h"

#include <algorithm>
#include <memory>
#include <mutex>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "engine/engine.h"
#include "gpu/cuda_transfer.h"

namespace saccade::engine::cuda {

using kernels::FrameLink;

static_assert(max_batch <= kernels::most_packed);

ChangeFilter::ChangeFilter(Setup setup)
    : setup_(std::move(setup)),
      room_(setup_.programs.back().plan.batch),
      choices_((room_ + 1) * sizeof(int)),
      choice_(sizeof(int)),
      host_links_(room_ * sizeof(FrameLink)),
      links_(host_links_.size()),
      cells_(sizeof(Cell) * room_ * setup_.most_cells),
      changed_(room_ * sizeof(int)),
      packed_slots_(room_ * sizeof(FrameSlot)),
      origins_(room_ * sizeof(int)),
      places_(room_ * sizeof(int)) {
  std::uninitialized_fill_n(host_links_.data<FrameLink>(), room_, FrameLink{});
  std::construct_at(empty_slot_.data<FrameSlot>());
  plan_branches();
  if (setup_.as_graph) {
    capture();
  }
  rehearse();
}

// One empty slot, so that the driver has loaded the kernels and run the graph before frames come.
void ChangeFilter::rehearse() {
  const gpu::StreamView stream = setup_.stream.view();
  frames_ = 1;
  const kernels::ChangeBatch batch = describe(empty_slot_.data<FrameSlot>());
  gpu::launch_copy(links_.data(), host_links_.data(), sizeof(FrameLink), stream);
  kernels::launch_measure_cells(batch, stream);
  kernels::launch_compare_cells(batch, stream);
  pack(batch);
  analyse();
  setup_.stream.synchronize();
}

void ChangeFilter::plan_branches() {
  std::vector<int> sizes;
  for (const Program& program : setup_.programs) {
    sizes.push_back(program.plan.batch);
  }
  const std::vector<Passes> chosen = choose_passes(sizes, setup_.milliseconds);
  host_choices_.resize(chosen.size());
  for (int changed = 1; changed <= room_; ++changed) {
    if (branches_.empty() || branches_.back() != chosen[changed]) {
      branches_.push_back(chosen[changed]);
    }
    host_choices_[changed] = static_cast<int>(branches_.size()) - 1;
  }
  host_choices_[0] = static_cast<int>(branches_.size());  // Which names none.
  gpu::copy_async(choices_.data(), host_choices_.data(), choices_.size(), setup_.stream.view());
}

void ChangeFilter::capture() {
  try {
    graph_ = gpu::capture_branches(gpu::available_branching(), choice_.data<int>(),
                                   static_cast<int>(branches_.size()), setup_.stream.view(),
                                   [&](int branch) { enqueue(branch); });
  } catch (const Error& error) {
    static std::once_flag warned;
    std::call_once(warned, [&] {
      log::warning("skip_still: the host picks each batch's size, which is slower: {}",
                   error.what());
    });
  }
}

void ChangeFilter::enqueue(int branch) const {
  int first = 0;
  for (const int size : branches_[branch]) {
    const Program& program = setup_.programs[size];
    setup_.analyse(program, packed_slots_.data<FrameSlot>() + first, origins_.data<int>() + first,
                   first);
    first += program.plan.batch;
  }
}

void ChangeFilter::link(std::span<const Comparison> comparisons) {
  FrameLink* const links = host_links_.data<FrameLink>();
  for (int frame = 0; frame < std::ssize(comparisons); ++frame) {
    links[frame] = {};
    Reference* const reference = comparisons[frame].reference.get();
    if (reference != nullptr && !reference->cells) {
      reference->cells = setup_.references.take();
    }
    if (reference == nullptr || !reference->cells) {
      continue;
    }
    const std::int64_t period = comparisons[frame].period;
    links[frame].reference = reference->cells.get();
    links[frame].is_due = std::exchange(reference->period, period) != period;
    for (int earlier = frame - 1; earlier >= 0 && links[frame].is_first; --earlier) {
      if (links[earlier].reference == links[frame].reference) {
        links[earlier].next = frame;
        links[frame].is_first = false;
      }
    }
  }
}

void ChangeFilter::compare(const FrameSlot* slots, std::span<const Comparison> comparisons,
                           ComparisonTurn& turn) {
  const gpu::StreamView stream = setup_.stream.view();
  frames_ = comparisons.size();
  const kernels::ChangeBatch batch = describe(slots);
  turn.wait();
  link(comparisons);
  gpu::launch_copy(links_.data(), host_links_.data(), frames_ * sizeof(FrameLink), stream);
  kernels::launch_measure_cells(batch, stream);
  const gpu::Event& compared = setup_.references.compared();
  setup_.stream.wait(compared.get());
  kernels::launch_compare_cells(batch, stream);
  compared.record(stream);
  turn.pass();
  pack(batch);
}

kernels::ChangeBatch ChangeFilter::describe(const FrameSlot* slots) const {
  return {.frames = static_cast<int>(frames_),
          .most_cells = setup_.most_cells,
          .slots = slots,
          .links = links_.data<FrameLink>(),
          .cells = cells_.data<Cell>(),
          .changed = changed_.data<int>()};
}

void ChangeFilter::pack(const kernels::ChangeBatch& batch) const {
  kernels::launch_pack_changed(batch,
                               {.room = room_,
                                .slots = packed_slots_.data<FrameSlot>(),
                                .origins = origins_.data<int>(),
                                .places = places_.data<int>(),
                                .choices = choices_.data<int>(),
                                .choice = choice_.data<int>()},
                               setup_.stream.view());
}

void ChangeFilter::analyse() const {
  if (graph_) {
    graph_->launch(setup_.stream.view());
    return;
  }
  packed_.record(setup_.stream.view());
  packed_.synchronize();
  if (const int changed = std::ranges::max(places()) + 1; changed > 0) {
    enqueue(host_choices_[changed]);
  }
}

}  // namespace saccade::engine::cuda
