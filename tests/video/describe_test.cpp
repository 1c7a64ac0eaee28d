#include "video/libav/describe.h"

#include <gtest/gtest.h>

#include <cstring>
#include <random>

#include "video/clips.h"
#include "video/decode/surface.h"

namespace saccade::video {
namespace {

TEST(Describe, StretchesBeforeItTurns) {
  const AvFrame frame = make_frame(AV_PIX_FMT_YUV420P, 100, 60);
  frame->sample_aspect_ratio = {2, 1};
  const Picture picture = describe(layout_of(*frame), *frame, {.orientation = {.transpose = true}});
  EXPECT_EQ(picture.display_width, 60);
  EXPECT_EQ(picture.display_height, 200);
}

TEST(Describe, PrefersTheContainersAspectUnlessItIsAbsurd) {
  const AvFrame frame = make_frame(AV_PIX_FMT_YUV420P, 100, 60);
  frame->sample_aspect_ratio = {2, 1};
  EXPECT_EQ(describe(layout_of(*frame), *frame, {.pixel_aspect = {3, 2}}).display_width, 150);
  EXPECT_EQ(describe(layout_of(*frame), *frame, {.pixel_aspect = {9000, 1}}).display_width, 200);
}

TEST(Describe, GivesOneFieldOfAnInterlacedFrameAndStaysInsideItsPlanes) {
  for (const int height : {2, 6, 480, 486, 577, 1080}) {
    const AvFrame frame = make_frame(AV_PIX_FMT_YUV420P, 16, height);
    const Picture picture = describe(layout_of(*frame), *frame, {.interlaced = true});
    EXPECT_EQ(picture.display_height, height);
    for (int plane = 0; plane < 3; ++plane) {
      const int stored_rows = plane == 0 ? height : (height + 1) / 2;
      EXPECT_EQ(picture.planes[plane].pitch, 2 * frame->linesize[plane]);
      EXPECT_EQ(rows_of(picture, plane), (stored_rows + 1) / 2) << height;
    }
  }
}

TEST(Describe, FollowsTheFramesMatrixAndRange) {
  const AvFrame frame = make_frame(AV_PIX_FMT_NV12, 1920, 1080);
  EXPECT_EQ(describe(layout_of(*frame), *frame, {}).matrix, ColorMatrix::bt601);
  EXPECT_FALSE(describe(layout_of(*frame), *frame, {}).full_range);
  frame->colorspace = AVCOL_SPC_BT709;
  frame->color_range = AVCOL_RANGE_JPEG;
  EXPECT_EQ(describe(layout_of(*frame), *frame, {}).matrix, ColorMatrix::bt709);
  EXPECT_TRUE(describe(layout_of(*frame), *frame, {}).full_range);
}

TEST(Describe, LeavesAwkwardFormatsToSwscale) {
  for (const AVPixelFormat format :
       {AV_PIX_FMT_PAL8, AV_PIX_FMT_RGB565LE, AV_PIX_FMT_MONOBLACK, AV_PIX_FMT_YUV420P10BE,
        AV_PIX_FMT_X2RGB10LE, AV_PIX_FMT_GBRPF32LE, AV_PIX_FMT_BAYER_RGGB8, AV_PIX_FMT_NONE}) {
    EXPECT_FALSE(is_describable(format, AVCOL_RANGE_UNSPECIFIED)) << format;
  }
  EXPECT_FALSE(is_describable(AV_PIX_FMT_GRAY8, AVCOL_RANGE_MPEG));
}

// Paints planes that lie one below another, as in an NVDEC surface.
std::vector<std::uint8_t> painted_surface(AVFrame& frame, int plane_rows, int pitch) {
  std::vector<std::uint8_t> surface(3 * plane_rows * pitch);
  for (int plane = 0; plane < 3; ++plane) {
    frame.data[plane] = surface.data() + plane * plane_rows * pitch;
    frame.linesize[plane] = pitch;
  }
  paint(frame, 0);
  return surface;
}

TEST(SurfaceCopy, FindsTheCroppedPictureInEachSurfaceFormat) {
  constexpr int pitch = 512;
  std::mt19937 random(4);
  for (int round = 0; round < 80; ++round) {
    const AVPixelFormat format = std::array{AV_PIX_FMT_NV12, AV_PIX_FMT_P010LE, AV_PIX_FMT_YUV444P,
                                            AV_PIX_FMT_YUV444P16LE}[round % 4];
    const AvFrame frame = make_frame();
    frame->format = format;
    frame->width = 40 + static_cast<int>(random() % 100);
    frame->height = 40 + static_cast<int>(random() % 20);
    frame->crop_left = random() % 5 * 2;
    frame->crop_top = random() % 5 * 2;
    frame->crop_right = random() % 9;
    frame->crop_bottom = random() % 9;
    const int plane_rows = FFALIGN(frame->height, 2);
    const std::vector<std::uint8_t> surface = painted_surface(*frame, plane_rows, pitch);

    const SurfaceCopy plan(*frame, format, plane_rows);
    std::vector<std::uint8_t> copy(plan.bytes());
    for (std::size_t row = 0; row < plan.rows(); ++row) {
      std::memcpy(&copy[row * plan.pitch()], &surface.at(row * pitch), plan.row_bytes());
    }
    const Picture picture = describe(plan.layout_at(copy.data()), *frame, {});
    ASSERT_EQ(picture.width, frame->width - frame->crop_left - frame->crop_right);
    ASSERT_EQ(picture.height, frame->height - frame->crop_top - frame->crop_bottom);
    for (int plane = 0; plane < 3; ++plane) {
      const int left = frame->crop_left >> (plane == 0 ? 0 : picture.chroma_shift_x);
      const int top = frame->crop_top >> (plane == 0 ? 0 : picture.chroma_shift_y);
      const int x = columns_of(picture, plane) - 1;
      const int y = rows_of(picture, plane) - 1;
      EXPECT_EQ(sample(picture, plane, 0, 0), pattern(plane, left, top, 0));
      EXPECT_EQ(sample(picture, plane, x, y), pattern(plane, left + x, top + y, 0));
    }
  }
}

}  // namespace
}  // namespace saccade::video
