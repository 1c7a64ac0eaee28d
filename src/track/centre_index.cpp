#include "track/centre_index.h"

namespace saccade::track {

void CentreIndex::build(std::span<const Shape> shapes) {
  const int count = static_cast<int>(shapes.size());
  words_ = (count + 63) / 64;
  bits_.assign(offset(2, 0), 0);
  for (int axis = 0; axis < 2 && count > 0; ++axis) {
    float least = shapes[0][axis];
    float most = least;
    for (const Shape& shape : shapes) {
      least = std::min(least, shape[axis]);
      most = std::max(most, shape[axis]);
    }
    start_[axis] = least;
    density_[axis] = stripes / std::max(most - least, 0.001F);
    for (int index = 0; index < count; ++index) {
      const int after = stripe_of(axis, shapes[index][axis]) + 1;
      bits_[offset(axis, after) + index / 64] |= std::uint64_t{1} << index % 64;
    }
    for (int word = offset(axis, 1); word < offset(axis + 1, 0); ++word) {
      bits_[word] |= bits_[word - words_];
    }
  }
}

}  // namespace saccade::track
