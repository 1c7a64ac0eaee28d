#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "gpu/cuda_owners.h"
#include "support/gpu_test.h"
#include "video/image/fetcher.h"

namespace saccade::video {
namespace {

class FetcherTest : public GpuTest {
 protected:
  // The upload is still in flight when the fetch starts, which must wait for it.
  void expect_fetched(Fetcher& fetcher, std::size_t bytes) {
    const gpu::Stream stream;
    const gpu::PinnedBuffer original(bytes);
    auto* expected = original.data<std::uint8_t>();
    std::generate_n(expected, bytes, [&] { return static_cast<std::uint8_t>(random_()); });
    const gpu::DeviceBuffer on_card(bytes);
    const gpu::Event written;
    gpu::copy_async(on_card.data(), expected, bytes, stream.view());
    written.record(stream.view());

    Frame frame{.buffer = std::make_shared<Buffer>(
                    Buffer{on_card.data<std::uint8_t>(), bytes, Memory::device, written.get()})};
    for (std::size_t plane = 0; plane < 3; ++plane) {
      frame.picture.planes[plane].data = frame.buffer->data + 100 * plane;
    }
    const Picture picture = fetcher.fetch(frame);
    const std::uint8_t* first = picture.planes[0].data;
    EXPECT_EQ(std::mismatch(expected, expected + bytes, first).first - expected, bytes);
    EXPECT_EQ(picture.planes[2].data - first, 200);
  }

  std::mt19937 random_{1};
};

TEST_F(FetcherTest, BringsFramesOfChangingSizesBackInEveryMode) {
  gpu::use_device(device().index);
  const std::vector<gpu::TransferOptions> choices{
      {Memory::pageable},     {Memory::pinned},  {Memory::mapped},
      {Memory::pinned, true}, {Memory::managed}, {Memory::managed, false, false}};
  for (const gpu::TransferOptions& transfer : choices) {
    if (transfer.mode == Memory::managed && !device().concurrent_managed_access) {
      continue;
    }
    SCOPED_TRACE(testing::Message()
                 << gpu::to_string(transfer.mode) << ", prefetch " << transfer.prefetch);
    const auto recorder = std::make_shared<Recorder>(10);
    const std::unique_ptr<Fetcher> fetcher =
        make_fetcher(device().index, {transfer, recorder, "fetch"});
    for (const std::size_t bytes : {4096, 1'000'003, 777}) {
      expect_fetched(*fetcher, bytes);
    }
    const StageTotal total = total_of(recorder->totals(), Stage::fetch);
    EXPECT_EQ(total.frames, 3);
    EXPECT_EQ(total.bytes, 4096 + 1'000'003 + 777);
    EXPECT_GT(total.seconds, 0);
    EXPECT_EQ(recorder->timeline().tracks.at(0).row.kind, RowKind::stream);
  }
}

}  // namespace
}  // namespace saccade::video
