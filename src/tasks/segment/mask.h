#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "result/object.h"

namespace saccade::tasks {

// Reads a mask as a frame's extras hold it: the frame's height and width, and then its edges. An
// edge is the number of a pixel at which the mask begins or ends, counting down each column in
// turn. Every column closes its own runs.
class MaskView {
 public:
  explicit MaskView(std::span<const std::uint32_t> words)
      : height_(words[0]), width_(words[1]), edges_(words.subspan(2)) {}

  std::uint32_t height() const { return height_; }
  std::uint32_t width() const { return width_; }

  bool is_empty() const { return edges_.empty(); }

  // COCO's counts: of pixels outside and inside by turns.
  std::vector<std::uint32_t> runs() const;

  // Those in COCO's compressed form, as the inside of a JSON string.
  void append_compressed(std::string& out) const;

  // Each run as a box one pixel wide.
  std::vector<Box> strips() const;

 private:
  std::uint32_t height_;
  std::uint32_t width_;
  std::span<const std::uint32_t> edges_;
};

// Leaves out the objects whose masks have no pixel, as Ultralytics does.
void drop_empty_masks(std::vector<result::Object>& objects, const result::Extras& extras);

}  // namespace saccade::tasks
