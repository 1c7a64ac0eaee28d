#include <gtest/gtest.h>

#include <thread>

#include "kernels/guarded_buffer.h"
#include "kernels/image/shrink.h"
#include "support/gpu_test.h"
#include "video/exact_average.h"
#include "video/image/snapshot.h"

namespace saccade::video {
namespace {

using CardSnapshot = GpuTest;

TEST_F(CardSnapshot, TheKernelGivesTheExactMeanRounded) {
  gpu::use_device(device().index);
  const gpu::Stream stream;
  int width = 1;
  for (const RandomPicture& random : pictures_to_shrink()) {
    width += 3;
    const int height = 1 + width * 7 % 40;
    const kernels::GuardedBuffer pixels(random.bytes(), stream);
    const kernels::GuardedBuffer image(std::size_t{4} * width * height, stream);
    kernels::launch_shrink(random.view_of_copy(pixels.data<std::uint8_t>()), width, height,
                           image.data<std::uint32_t>(), stream.view());
    EXPECT_LT(
        farthest_level(image.download(stream).data(), exact_average(random.view(), width, height)),
        0.501)
        << width << "x" << height;
  }
}

TEST_F(CardSnapshot, WaitsForTheFrameToBeWrittenAtChangingSizes) {
  gpu::use_device(device().index);
  Picture form = picture_form(641, 361);
  form.bit_depth = 16;
  form.orientation = {.transpose = true, .flip_x = true};
  std::swap(form.display_width, form.display_height);
  const RandomPicture random(form, Packing::interleaved_chroma, 1);
  const std::size_t bytes = random.bytes().size();
  const gpu::PinnedBuffer original(bytes);
  std::ranges::copy(random.bytes(), original.data<std::uint8_t>());
  const gpu::Stream stream;
  const gpu::Event written;
  const auto pause = [](void*) { std::this_thread::sleep_for(std::chrono::milliseconds(30)); };

  Snapshotter snapshotter;
  for (const int longest_side : {100, 1000, 33, 320}) {
    const kernels::GuardedBuffer pixels(bytes, stream);
    auto* data = pixels.data<std::uint8_t>();
    gpu::check(cudaLaunchHostFunc(stream.view(), pause, nullptr), "pausing");
    gpu::copy_async(data, original.data(), bytes, stream.view());
    written.record(stream.view());
    const Frame frame{random.view_of_copy(data),
                      std::make_shared<Buffer>(Buffer{data, bytes, Memory::device, written.get()})};
    const Image image = snapshotter.take(frame, longest_side, device().index);
    EXPECT_EQ(image.height, std::min(longest_side, 641));
    EXPECT_LT(farthest_level(image.pixels.data(),
                             exact_average(random.view(), image.width, image.height)),
              0.501)
        << longest_side;
  }
}

}  // namespace
}  // namespace saccade::video
