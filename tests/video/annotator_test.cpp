#include "video/mp4/annotator.h"

#include <gtest/gtest.h>

#include <future>
#include <thread>

#include "support/temporary_folder.h"
#include "video/clips.h"
#include "video/libav/describe.h"
#include "video/mp4/renderer.h"

namespace saccade::video {
namespace {

// Grey, with a red square in the corner where its rows and columns start.
class MarkedFrame {
 public:
  MarkedFrame(int width, int height, Orientation orientation = {})
      : pixels_(make_frame(AV_PIX_FMT_RGB24, width, height)) {
    for (int y = 0; y < height; ++y) {
      for (int x = 0; x < 3 * width; ++x) {
        const int red = x % 3 == 0 ? 220 : 20;
        pixels_->data[0][y * pixels_->linesize[0] + x] = x < 3 * 24 && y < 24 ? red : 100;
      }
    }
    picture_ = describe(layout_of(*pixels_), *pixels_, {.orientation = orientation});
  }

  Frame at(double pts) const { return {.picture = picture_, .pts = pts}; }

 private:
  AvFrame pixels_;
  Picture picture_;
};

testing::AssertionResult shows(const Frame& frame, int x, int y, std::array<int, 3> rgb,
                               int tolerance = 10) {
  Renderer renderer;
  const AVFrame& image = renderer.render(frame.picture, frame.picture.width, frame.picture.height);
  const std::uint8_t* bgr = image.data[0] + y * image.linesize[0] + 4 * x;
  for (int channel = 0; channel < 3; ++channel) {
    if (std::abs(bgr[2 - channel] - rgb[channel]) > tolerance) {
      return testing::AssertionFailure() << "found " << +bgr[2] << ' ' << +bgr[1] << ' ' << +bgr[0];
    }
  }
  return testing::AssertionSuccess();
}

constexpr std::array<int, 3> red{220, 20, 20};
constexpr std::array<int, 3> grey{100, 100, 100};

void draw_nothing(const BgraView& /*image*/) {}

class AnnotatorTest : public testing::Test {
 protected:
  void SetUp() override {
    if (const std::optional<std::string> problem = annotation_problem()) {
      GTEST_SKIP() << *problem;
    }
  }

  TemporaryFolder folder_;
  std::filesystem::path path_ = folder_.path() / "new" / "12:30 %d.mp4";
  std::unique_ptr<Annotator> annotator_ = make_annotator({.path = path_});
};

TEST_F(AnnotatorTest, KeepsEachFramesTimeAndPutsTheIndexFirst) {
  const MarkedFrame source(161, 97);
  const std::vector times{0.0, 0.04, 0.5, 0.5, 3.25};
  for (const double pts : times) {
    annotator_->write(source.at(pts), draw_nothing);
  }
  annotator_->finish();
  const Reading reading = read_all(path_);
  ASSERT_EQ(reading.frames.size(), times.size());
  for (std::size_t index = 0; index < times.size(); ++index) {
    EXPECT_NEAR(reading.frames[index].pts, times[index], 1e-3);
  }
  const Picture& picture = reading.frames[0].picture;
  EXPECT_EQ(std::pair(picture.width, picture.height), std::pair(162, 98));
  EXPECT_EQ(picture.matrix, ColorMatrix::bt709);
  EXPECT_TRUE(shows(reading.frames[0], 10, 10, red));
  const std::string bytes = bytes_of(path_);
  EXPECT_LT(bytes.find("moov"), bytes.find("mdat"));
}

TEST_F(AnnotatorTest, LetsItsCallerDrawOnTheUprightPicture) {
  const MarkedFrame source(200, 300, {.transpose = true, .flip_x = true});
  annotator_->write(source.at(0), [](const BgraView& image) {
    std::fill(image.data + 180 * image.pitch, image.data + image.height * image.pitch, 0);
  });
  annotator_->finish();
  const Frame frame = read_all(path_).frames.at(0);
  EXPECT_EQ(frame.picture.width, 300);
  EXPECT_TRUE(shows(frame, 290, 10, red));
  EXPECT_TRUE(shows(frame, 120, 120, grey));
  EXPECT_TRUE(shows(frame, 120, 190, {0, 0, 0}));
}

TEST_F(AnnotatorTest, LetterboxesALaterSize) {
  annotator_->write(MarkedFrame(200, 100).at(0), draw_nothing);
  annotator_->write(MarkedFrame(50, 50).at(1), draw_nothing);
  annotator_.reset();
  const Frame frame = read_all(path_).frames.at(1);
  EXPECT_EQ(frame.picture.width, 200);
  EXPECT_TRUE(shows(frame, 25, 50, {0, 0, 0}));
  EXPECT_TRUE(shows(frame, 85, 35, red));
  EXPECT_TRUE(shows(frame, 130, 80, grey));
}

// Paints the frame a grey that tells its number. Earlier frames take longer.
Annotator::Overlay numbering(int number) {
  return [number](const BgraView& image) {
    std::this_thread::sleep_for(std::chrono::milliseconds(3 - number % 4));
    std::fill(image.data, image.data + image.height * image.pitch, 10 * number);
  };
}

void expect_numbered(const std::filesystem::path& path, int count) {
  const Reading reading = read_all(path);
  ASSERT_EQ(reading.frames.size(), count);
  for (int number = 0; number < count; ++number) {
    EXPECT_NEAR(reading.frames[number].pts, 0.1 * number, 1e-3);
    EXPECT_TRUE(shows(reading.frames[number], 30, 30, {10 * number, 10 * number, 10 * number}, 4));
  }
}

TEST_F(AnnotatorTest, KeepsTheOrderOfFramesThatAreDrawnSideBySide) {
  const MarkedFrame source(64, 64);
  annotator_ = make_annotator({.path = path_, .cores = 8});
  for (int number = 0; number < 23; ++number) {
    annotator_->write(source.at(0.1 * number), numbering(number));
  }
  annotator_->finish();
  expect_numbered(path_, 23);
}

TEST_F(AnnotatorTest, LetsGoOfADrawnFrameWithoutWaitingForTheNext) {
  const MarkedFrame source(64, 64);
  annotator_ = make_annotator({.path = path_, .cores = 8});
  Buffer buffer{};
  std::promise<void> buffer_released;
  std::promise<void> overlay_released;
  {
    Frame frame = source.at(0);
    frame.buffer = {&buffer, [&](const Buffer*) { buffer_released.set_value(); }};
    const std::shared_ptr<void> token(nullptr, [&](void*) { overlay_released.set_value(); });
    annotator_->write(frame, [token](const BgraView&) {});
  }
  for (std::promise<void>* released : {&buffer_released, &overlay_released}) {
    EXPECT_EQ(released->get_future().wait_for(std::chrono::seconds(30)), std::future_status::ready);
  }
  annotator_.reset();
}

TEST_F(AnnotatorTest, EndsWithTheFrameBeforeOneThatCannotBeDrawn) {
  const MarkedFrame source(64, 64);
  annotator_ = make_annotator({.path = path_, .cores = 8});
  const Annotator::Overlay fail = [](const BgraView&) { throw Error("no font"); };
  for (int number = 0; number < 7; ++number) {
    annotator_->write(source.at(0.1 * number), number == 4 ? fail : numbering(number));
  }
  EXPECT_THROW(annotator_->finish(), Error);
  annotator_.reset();
  expect_numbered(path_, 4);
}

TEST_F(AnnotatorTest, MakesNoFileWithoutAFrame) {
  annotator_->finish();
  EXPECT_FALSE(std::filesystem::exists(path_));
}

TEST_F(AnnotatorTest, ReportsAFullDisk) {
  try {
    const auto annotator = make_annotator({.path = "/dev/full"});
    annotator->write(MarkedFrame(64, 64).at(0), draw_nothing);
    annotator->finish();
    FAIL() << "nothing was thrown";
  } catch (const Error& error) {
    EXPECT_STREQ(error.what(), "/dev/full: cannot write the file: No space left on device");
  }
}

}  // namespace
}  // namespace saccade::video
