#include "embed/images.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <stdexcept>

#include "compute/tiles.h"
#include "support/expected_input.h"

namespace saccade::embed {
namespace {

constexpr int width = 61;
constexpr int height = 47;
constexpr std::ptrdiff_t area = std::ptrdiff_t{width} * height;

std::vector<Rgb> seen_by_network(const InferenceRequest& request, const InputFormat& input) {
  std::vector<Rgb> levels;
  for (const FrameSlot& slot : make_slots(request.picture, input, request)) {
    for (int at = 0; at < input.width * input.height; ++at) {
      levels.push_back(expected_levels(slot, input, at % input.width, at / input.width));
    }
  }
  return levels;
}

TEST(Images, AStagedPictureLooksToTheNetworkAsTheCallersDoes) {
  std::vector<std::uint8_t> memory(24 * area);
  std::ranges::generate(memory, std::mt19937(1));
  const std::uint8_t* middle = memory.data() + 12 * area;
  const std::array<std::array<std::ptrdiff_t, 3>, 7> strides{{{183, 3, 1},
                                                              {-200, -3, -1},
                                                              {244, 4, 1},
                                                              {61, 1, area},
                                                              {-61, 1, -area},
                                                              {3, 141, 1},
                                                              {61, 1, 0}}};
  gpu::BufferPool pool({});
  for (int trial = 0; trial < 112; ++trial) {
    const auto [row, pixel, channel] = strides.at(trial % 7);
    const InputFormat input{.width = 8,
                            .height = 8,
                            .antialias = (trial & 1) != 0,
                            .area_above = (trial & 8) != 0 ? 5 : never_area};
    InferenceRequest request = borrow({middle, width, height, row, pixel, channel, trial % 3 == 0});
    request.region = (trial & 2) != 0 ? std::optional(Box{5, 9, 50, 44}) : std::nullopt;
    request.tiles = (trial & 4) != 0 ? TileGrid{2, 2} : TileGrid{};
    const std::vector<Rgb> wanted = seen_by_network(request, input);

    stage(request, input, pool);

    EXPECT_TRUE(seen_by_network(request, input) == wanted) << trial;
    EXPECT_LE(request.buffer->size, 4U * area);
  }
}

TEST(Images, ABorrowedBufferSpansExactlyItsPixels) {
  const std::vector<std::uint8_t> memory(3 * area);
  for (const Image& image :
       {Image{memory.data(), width, height}, Image{&memory.back(), width, height, -183, -3, -1},
        Image{memory.data(), width, height, width, 1, area, true}}) {
    const InferenceRequest request = borrow(image);
    EXPECT_EQ(request.buffer->data, memory.data());
    EXPECT_EQ(request.buffer->size, memory.size());
    EXPECT_TRUE(is_dense(request));
  }
  EXPECT_FALSE(is_dense(borrow({memory.data(), 5, height, 183})));
  EXPECT_THROW(borrow({nullptr, 1, 1}), std::invalid_argument);
  EXPECT_THROW(borrow({memory.data(), 2, 2, std::ptrdiff_t{1} << 40}), std::invalid_argument);
}

}  // namespace
}  // namespace saccade::embed
