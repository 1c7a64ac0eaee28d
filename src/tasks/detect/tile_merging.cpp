#include "tasks/detect/tile_merging.h"

#include <algorithm>
#include <functional>

namespace saccade::tasks {

result::Prediction merge_tiles(const OutputFormat& format, std::span<const FrameSlot> slots,
                               std::span<const result::Prediction> parts) {
  std::vector<Piece> pieces;
  for (int slot = 0; slot < std::ssize(parts); ++slot) {
    for (int index = 0; index < std::ssize(parts[slot].objects); ++index) {
      pieces.emplace_back(parts[slot].objects[index], slots.data(), slot, index);
    }
  }
  std::erase_if(pieces, [&](const Piece& piece) { return !piece.is_usable(format); });
  std::ranges::stable_sort(pieces, std::greater{}, &Detection::score);

  std::vector<Piece> kept;
  for (const Piece& piece : pieces) {
    const auto same =
        std::ranges::find_if(kept, [&](const Piece& each) { return each.is_same_object(piece); });
    if (same != kept.end()) {
      same->absorb(piece);
    } else if (std::ssize(kept) < most_pieces_kept) {
      kept.push_back(piece);
    }
  }

  result::Prediction merged;
  for (const Piece& piece : kept) {
    if (piece.stays(static_cast<int>(kept.size())) &&
        std::ssize(merged.objects) < format.max_detections) {
      const result::Prediction& part = parts[piece.slot];
      merged.objects.emplace_back(result::Object{piece}).extra =
          merged.extras.add_copy(part.extras, part.objects[piece.index].extra);
    }
  }
  return merged;
}

}  // namespace saccade::tasks
