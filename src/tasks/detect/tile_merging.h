#pragma once

#include <cstdint>
#include <span>

#include "compute/sampling.h"
#include "tasks/detect/decoding.h"

// From what was found in a picture and in its tiles to one list, for the CPU and for kernels alike.
//
// The pieces are taken best first. Each joins the first object that looks the same in the part of
// the frame that both could see, or else becomes an object. An object that is still cut by a seam
// at the end is left out, since the tile beyond that seam saw nothing of it.
namespace saccade::tasks {

// Objects in a frame while it is merged, the cut ones among them.
constexpr int most_pieces_kept = 1024;

struct Piece : Detection {
  enum Side : std::uint8_t { left = 1, top = 2, right = 4, bottom = 8 };

  Piece() = default;

  // `slots` are the request's, and `found` is in pixels of the frame.
  SACCADE_HOST_DEVICE Piece(const Detection& found, const FrameSlot* slots, int in_slot, int number)
      : Detection(found),
        window(window_of(slots[in_slot].placement)),
        slot(in_slot),
        index(number),
        seen_in(1U << in_slot) {
    const Box all = window_of(slots[0].placement);
    const float across = margin_across();
    const float down = margin_down();
    cut = (window.left > all.left + across && box.left < window.left + across ? left : 0) |
          (window.top > all.top + down && box.top < window.top + down ? top : 0) |
          (window.right < all.right - across && box.right > window.right - across ? right : 0) |
          (window.bottom < all.bottom - down && box.bottom > window.bottom - down ? bottom : 0);
  }

  // Boxes can be joined, but masks, keypoints and corners are whole only in one piece.
  SACCADE_HOST_DEVICE bool is_usable(const OutputFormat& format) const {
    return cut == 0 || format.extra.kind == result::ExtraKind::none;
  }

  // Of `kept` objects. When there was no room for more, the cut ones stay, so that a caller who
  // needs every object sees a list that is full.
  SACCADE_HOST_DEVICE bool stays(int kept) const { return cut == 0 || kept == most_pieces_kept; }

  // Two from one slot are never the same: the network has told them apart.
  SACCADE_HOST_DEVICE bool is_same_object(const Piece& worse) const {
    constexpr float least_iou = 0.5F;
    const Box common = intersection(window, worse.window);
    return class_id == worse.class_id && (seen_in & worse.seen_in) == 0 &&
           overlap_exceeds(intersection(box, common), intersection(worse.box, common), least_iou);
  }

  SACCADE_HOST_DEVICE void absorb(const Piece& worse) {
    seen_in |= worse.seen_in;
    // Near a seam, a detector may take a part for the whole. The other saw it go on.
    cut |= (worse.box.left < window.left - margin_across() ? left : 0) |
           (worse.box.top < window.top - margin_down() ? top : 0) |
           (worse.box.right > window.right + margin_across() ? right : 0) |
           (worse.box.bottom > window.bottom + margin_down() ? bottom : 0);
    if (cut != 0 && worse.cut == 0) {
      box = worse.box;
      window = worse.window;
      slot = worse.slot;
      index = worse.index;
      cut = 0;
    } else if (cut != 0) {
      extend(box.left, window.left, worse.box.left, worse.window.left, left, worse);
      extend(box.top, window.top, worse.box.top, worse.window.top, top, worse);
      extend(box.right, window.right, worse.box.right, worse.window.right, right, worse);
      extend(box.bottom, window.bottom, worse.box.bottom, worse.window.bottom, bottom, worse);
    }
  }

  Box window;  // The part of the frame that was seen.
  int slot = 0;
  int index = 0;         // For whoever fetches its extra.
  unsigned seen_in = 0;  // A bit for each slot.
  int cut = 0;           // The sides at which it touches a seam.

 private:
  // A detector ends the box of something that is cut off a little short of the edge.
  SACCADE_HOST_DEVICE float margin_across() const { return (window.right - window.left) / 100; }
  SACCADE_HOST_DEVICE float margin_down() const { return (window.bottom - window.top) / 100; }

  // Whichever of the two saw further on that side says whether the object ends there.
  SACCADE_HOST_DEVICE void extend(float& edge, float& limit, float its_edge, float its_limit,
                                  Side side, const Piece& other) {
    const float outward = side == left || side == top ? -1.0F : 1.0F;
    const int its_cut = other.cut & side;
    if (its_limit * outward > limit * outward) {
      limit = its_limit;
      cut = (cut & ~side) | its_cut;
    } else if (its_limit == limit) {
      cut |= its_cut;
    }
    edge = its_edge * outward > edge * outward ? its_edge : edge;
  }
};

// On the CPU, from a prediction for each of a request's slots.
result::Prediction merge_tiles(const OutputFormat& format, std::span<const FrameSlot> slots,
                               std::span<const result::Prediction> parts);

}  // namespace saccade::tasks
