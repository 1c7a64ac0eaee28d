#include <cuda_fp16.h>

#include <cmath>
#include <cstring>

#include "kernels/guarded_buffer.h"
#include "kernels/image/preprocess.h"
#include "support/expected_input.h"
#include "support/gpu_test.h"

namespace saccade::kernels {
namespace {

using Preprocess = GpuTest;

// A format with antialiasing is for crops. With any other, some pictures have a region.
FrameSlot slot_for(const Picture& picture, const InputFormat& format) {
  const bool has_region = format.antialias || picture.height % 3 == 0;
  return make_slot(picture, format,
                   has_region ? std::optional(inner_region(picture)) : std::nullopt);
}

void expect_halves(const std::byte* halves, const std::vector<float>& expected) {
  for (std::size_t index = 0; index < expected.size(); ++index) {
    __half_raw half{};
    std::memcpy(&half.x, halves + index * sizeof(half.x), sizeof(half.x));
    // FP16's rounding, which is less than one level in every format here.
    ASSERT_NEAR(__half2float(half), expected[index], std::abs(expected[index]) / 1024 + 1e-6)
        << "element " << index;
  }
}

void expect_floats(const std::byte* floats, const std::vector<float>& expected) {
  for (std::size_t index = 0; index < expected.size(); ++index) {
    float found = 0;
    std::memcpy(&found, floats + index * sizeof found, sizeof found);
    ASSERT_NEAR(found, expected[index], 1e-6) << "element " << index;
  }
}

// The batch starts with an empty slot.
void expect_matches_cpu(const InputFormat& format, int block, int pitch,
                        Element element = Element::f16) {
  const gpu::Stream stream;
  const std::vector<RandomPicture> pictures = mixed_pictures();
  std::vector<GuardedBuffer> pixels;
  std::vector<FrameSlot> slots(1);
  for (const RandomPicture& picture : pictures) {
    pixels.emplace_back(picture.bytes(), stream);
    slots.push_back(slot_for(picture.view_of_copy(pixels.back().data<std::uint8_t>()), format));
  }
  const GuardedBuffer table(slots, stream);
  const std::ptrdiff_t sample_bytes =
      format.width / block * (format.height / block) * pitch * element_size(element);
  const GuardedBuffer output(sample_bytes * slots.size(), stream);
  const ImageView image{output.data(), block, pitch, element};
  const gpu::GraphExec graph(stream.view(), [&] {
    launch_preprocess(table.data<FrameSlot>(), static_cast<int>(slots.size()), format, image,
                      stream.view());
  });
  graph.launch(stream.view());

  const std::vector<std::byte> result = output.download(stream);
  EXPECT_EQ(std::count(result.begin(), result.begin() + sample_bytes, GuardedBuffer::poison),
            sample_bytes);
  for (std::size_t index = 0; index < pictures.size(); ++index) {
    SCOPED_TRACE("picture " + std::to_string(index));
    const auto expect = element == Element::f16 ? expect_halves : expect_floats;
    expect(result.data() + (index + 1) * sample_bytes,
           expected_input(slot_for(pictures[index].view(), format), format, block, pitch));
  }
}

TEST_F(Preprocess, MatchesTheCpuInBlocksOfTwo) {
  expect_matches_cpu({70, 38, Fit::top_left, true, 114}, 2, 16);
}

TEST_F(Preprocess, MatchesTheCpuInSinglePixels) {
  expect_matches_cpu({45, 37, Fit::stretch, false, 0, {0.017F, 0.018F, 0.019F}, {-2.1F, -2, -1.8F}},
                     1, 8);
}

TEST_F(Preprocess, ClearsAPitchWiderThanItsChannels) {
  expect_matches_cpu({64, 64, Fit::centred, false, 114, {0.004F, 0.004F, 0.004F}}, 2, 32);
}

TEST_F(Preprocess, WritesThePatchesOfATransformer) {
  expect_matches_cpu({.width = 48, .height = 32, .antialias = true, .bicubic = true}, 16, 768);
  expect_matches_cpu({.width = 42, .height = 28, .area_above = 2}, 14, 592);
  expect_matches_cpu({36, 12, Fit::centred, false, 114}, 4, 48, Element::f32);
  expect_matches_cpu({36, 12, Fit::centred, false, 114}, 3, 48);
}

TEST_F(Preprocess, WritesFullPrecision) {
  expect_matches_cpu({46, 38, Fit::centred, false, 114, {0.004F, 0.004F, 0.004F}}, 2, 24,
                     Element::f32);
}

TEST_F(Preprocess, FiltersCropsAsTheCpuDoes) {
  expect_matches_cpu({.width = 22, .height = 4, .fit = Fit::middle, .antialias = true}, 2, 16);
  expect_matches_cpu({.width = 33, .height = 31, .fit = Fit::centred, .antialias = true}, 1, 8);
  expect_matches_cpu({.width = 20,
                      .height = 18,
                      .fit = Fit::middle,
                      .antialias = true,
                      .bicubic = true,
                      .resized = {23, 21}},
                     2, 16);
}

TEST_F(Preprocess, AveragesByAreaAsTheCpuDoes) {
  expect_matches_cpu({.width = 70, .height = 38, .fit = Fit::top_left, .area_above = 1}, 2, 16);
  expect_matches_cpu({.width = 45, .height = 37, .blue_first = true, .area_above = 1}, 1, 8);
  expect_matches_cpu({.width = 6, .height = 4, .area_above = 1}, 2, 16, Element::f32);
}

TEST_F(Preprocess, MixesBothFiltersAndWholeTilesOfPaddingInABatch) {
  expect_matches_cpu(
      {.width = 134, .height = 70, .fit = Fit::centred, .padding = 114, .area_above = 1.5F}, 2, 24);
}

TEST(PreprocessLayout, APitchTooNarrowForTheBlockIsRefused) {
  EXPECT_THROW(launch_preprocess(nullptr, 1, {64, 64}, {nullptr, 2, 8}, nullptr), Error);
}

}  // namespace
}  // namespace saccade::kernels
