#include <cuda_fp16.h>

#include <cmath>
#include <cstring>

#include "compute/filtered_sampling.h"
#include "kernels/guarded_buffer.h"
#include "kernels/image/preprocess.h"
#include "support/gpu_test.h"
#include "support/random_picture.h"

namespace saccade::kernels {
namespace {

using Preprocess = GpuTest;

// Every packing, depth, subsampling, matrix, range and orientation, at odd sizes.
std::vector<RandomPicture> mixed_pictures() {
  std::vector<RandomPicture> pictures;
  pictures.emplace_back(picture_form(210, 114), Packing::interleaved_chroma, 100);
  pictures.emplace_back(picture_form(1, 1), Packing::planar, 101);
  std::mt19937 random(1);
  const auto side = [&] { return static_cast<int>(5 + random() % 200); };
  for (int index = 0; index < 24; ++index) {
    Picture form = picture_form(side(), side());
    form.display_width = side();
    form.orientation = {(index & 1) != 0, (index & 2) != 0, (index & 4) != 0};
    form.bit_depth = std::array{8, 10, 16}[index / 8];
    form.matrix = static_cast<ColorMatrix>(random() % 4);
    form.full_range = random() % 2 == 0;
    const auto packing = static_cast<Packing>(index % 3);
    form.chroma_shift_x = packing == Packing::packed ? 0 : random() % 2;
    form.chroma_shift_y = form.chroma_shift_x * (random() % 2);
    pictures.emplace_back(form, packing, index);
  }
  return pictures;
}

// A format with antialiasing is for crops.
FrameSlot slot_for(const Picture& picture, const InputFormat& format) {
  const auto width = static_cast<float>(picture.display_width);
  const auto height = static_cast<float>(picture.display_height);
  const Box region{0.1F * width, 0.3F * height, 0.8F * width, height};
  return make_slot(picture, format, format.antialias ? std::optional(region) : std::nullopt);
}

template <typename Sample>
auto sampler(const InputFormat& format) {
  return format.antialias ? sample_levels<Sample, true> : sample_levels<Sample, false>;
}

std::vector<float> expected_sample(const Picture& picture, const InputFormat& format,
                                   const ImageView& image) {
  const FrameSlot slot = slot_for(picture, format);
  const auto levels =
      picture.bit_depth > 8 ? sampler<std::uint16_t>(format) : sampler<std::uint8_t>(format);
  const int block = image.block;
  const int columns = format.width / block;
  std::vector<float> values(format.height / block * columns * image.pitch);
  for (int y = 0; y < format.height; ++y) {
    for (int x = 0; x < format.width; ++x) {
      const int cell = (y / block * columns + x / block) * image.pitch;
      std::ranges::copy(normalize(format, levels(slot, format, x, y)),
                        values.begin() + cell + (y % block * block + x % block) * 3);
    }
  }
  return values;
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
           expected_sample(pictures[index].view(), format, image));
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

TEST(PreprocessLayout, APitchTooNarrowForTheBlockIsRefused) {
  EXPECT_THROW(launch_preprocess(nullptr, 1, {64, 64}, {nullptr, 2, 8}, nullptr), Error);
}

}  // namespace
}  // namespace saccade::kernels
