#include "video/image/snapshot.h"

#include <gtest/gtest.h>

#include "kernels/image/area_average.h"
#include "support/temporary_folder.h"
#include "video/clips.h"
#include "video/exact_average.h"

namespace saccade::video {
namespace {

double mean_distance(const Image& image, const std::vector<double>& exact) {
  double sum = 0;
  for (std::size_t index = 0; index < exact.size(); ++index) {
    sum += index % 4 == 3 ? 0 : std::abs(image.pixels[index] - exact[index]);
  }
  return sum / (3 * image.width * image.height);
}

Frame painted_frame(const TemporaryFolder& folder, AVPixelFormat format) {
  const Clip clip{
      .encoder = "rawvideo", .format = format, .width = 203, .height = 117, .frames = 1};
  return read_all(write_clip(folder.path() / "in.nut", clip)).frames.at(0);
}

TEST(AreaAverage, IsTheExactMeanRounded) {
  int width = 1;
  for (const RandomPicture& random : pictures_to_shrink()) {
    width += 3;
    const int height = 1 + width * 7 % 40;
    const FrameSlot slot = make_slot(random.view(), {width, height});
    const auto average = slot.picture.bit_depth > 8 ? kernels::area_average<std::uint16_t>
                                                    : kernels::area_average<std::uint8_t>;
    std::vector<std::uint32_t> image(width * height);
    for (int index = 0; index < width * height; ++index) {
      image[index] = average(slot, index % width, index / width);
    }
    EXPECT_LT(farthest_level(image.data(), exact_average(random.view(), width, height)), 0.501);
  }
}

TEST(Snapshot, IsUprightAndInTheRightColoursAtAnySize) {
  if (av_guess_format("nut", nullptr, nullptr) == nullptr) {
    GTEST_SKIP() << "needs the nut muxer";
  }
  const TemporaryFolder folder;
  Snapshotter snapshotter;
  for (int turn = 0; turn < 8; ++turn) {
    Frame frame = painted_frame(folder, turn % 3 == 0 ? AV_PIX_FMT_YUV420P10 : AV_PIX_FMT_YUV420P);
    Picture& picture = frame.picture;
    picture.matrix = turn < 4 ? ColorMatrix::bt709 : ColorMatrix::bt601;
    picture.full_range = turn % 3 == 1;
    picture.orientation = {(turn & 1) != 0, (turn & 2) != 0, (turn & 4) != 0};
    if (picture.orientation.transpose) {
      std::swap(picture.display_width, picture.display_height);
    }
    const Image image = snapshotter.take(frame, turn < 6 ? 101 : 1000, std::nullopt);
    const std::pair expected = turn < 6 ? std::pair(101, 58) : std::pair(203, 117);
    EXPECT_EQ(
        turn % 2 == 0 ? std::pair(image.width, image.height) : std::pair(image.height, image.width),
        expected);
    EXPECT_LT(mean_distance(image, exact_average(picture, image.width, image.height)), 2) << turn;

    const Frame decoded = read_all(folder.write("out.jpg", encode_jpeg(image, 95))).frames.at(0);
    EXPECT_LT(mean_distance(image, exact_average(decoded.picture, image.width, image.height)), 2);
  }
}

TEST(Snapshot, AFrameWithoutPixelsIsAnError) {
  EXPECT_THROW(Snapshotter().take({.picture = picture_form(8, 8)}, 100, std::nullopt), Error);
}

}  // namespace
}  // namespace saccade::video
