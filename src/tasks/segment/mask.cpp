#include "tasks/segment/mask.h"

namespace saccade::tasks {

std::vector<std::uint32_t> MaskView::runs() const {
  std::vector<std::uint32_t> runs;
  runs.reserve(edges_.size() + 1);
  std::uint32_t done = 0;
  for (const std::uint32_t edge : edges_) {
    if (edge == done && !runs.empty()) {
      // A run goes on from the foot of one column to the head of the next.
      done -= runs.back();
      runs.pop_back();
    } else {
      runs.push_back(edge - done);
      done = edge;
    }
  }
  if (done < height_ * width_) {
    runs.push_back(height_ * width_ - done);
  }
  return runs;
}

// From the fourth on, a count is given as its difference from the last but one. Each character has
// five bits of it, the lowest first, and a sixth that says whether more follow.
void MaskView::append_compressed(std::string& out) const {
  constexpr std::size_t most_characters = 14;  // Seven, each of which may be escaped.
  const std::vector<std::uint32_t> counts = runs();
  const std::size_t start = out.size();
  out.resize(start + counts.size() * most_characters);
  char* next = out.data() + start;
  for (std::size_t index = 0; index < counts.size(); ++index) {
    std::int64_t rest = std::int64_t{counts[index]} - (index > 2 ? counts[index - 2] : 0);
    for (bool more = true; more;) {
      const auto bits = static_cast<int>(rest & 0x1f);
      rest >>= 5;
      more = rest != (bits >= 0x10 ? -1 : 0);
      const auto character = static_cast<char>('0' + bits + (more ? 0x20 : 0));
      if (character == '\\') {
        *next++ = character;
      }
      *next++ = character;
    }
  }
  out.resize(next - out.data());
}

std::vector<Box> MaskView::strips() const {
  std::vector<Box> strips;
  strips.reserve(edges_.size() / 2);
  for (std::size_t index = 0; index + 1 < edges_.size(); index += 2) {
    const std::uint32_t column = edges_[index] / height_;
    const std::uint32_t head = column * height_;
    strips.push_back({static_cast<float>(column), static_cast<float>(edges_[index] - head),
                      static_cast<float>(column + 1),
                      static_cast<float>(edges_[index + 1] - head)});
  }
  return strips;
}

void drop_empty_masks(std::vector<result::Object>& objects, const result::Extras& extras) {
  std::erase_if(objects, [&](const result::Object& object) {
    return object.extra.kind == result::ExtraKind::mask &&
           MaskView(extras.mask(object.extra)).is_empty();
  });
}

}  // namespace saccade::tasks
