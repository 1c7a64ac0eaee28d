#include "engine/cuda/conv/references.h"

#include <utility>

#include "base/error.h"
#include "base/log.h"

namespace saccade::engine::cuda {

std::shared_ptr<Cell> References::take() {
  std::unique_lock lock(spares_->mutex);
  if (spares_->cells.empty() && !grow()) {
    return nullptr;
  }
  Cell* const cells = spares_->cells.back();
  spares_->cells.pop_back();
  lock.unlock();
  return {cells, [spares = spares_](Cell* returned) {
            const std::lock_guard returning(spares->mutex);
            spares->cells.push_back(returned);
          }};
}

bool References::grow() {
  constexpr std::size_t in_block = 64;
  try {
    blocks_.emplace_back(in_block * cells_each_ * sizeof(Cell));
  } catch (const Error& error) {
    if (!std::exchange(warned_, true)) {
      log::warning("skip_still: some sources have every frame analysed: {}", error.what());
    }
    return false;
  }
  spares_->cells.reserve(blocks_.size() * in_block);
  for (std::size_t index = 0; index < in_block; ++index) {
    spares_->cells.push_back(blocks_.back().data<Cell>() + index * cells_each_);
  }
  return true;
}

}  // namespace saccade::engine::cuda
