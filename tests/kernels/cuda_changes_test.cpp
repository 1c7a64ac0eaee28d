#include <cstring>
#include <deque>

#include "kernels/guarded_buffer.h"
#include "kernels/image/changes.h"
#include "support/gpu_test.h"
#include "support/random_picture.h"

namespace saccade::kernels {
namespace {

using Changes = GpuTest;

template <typename T>
std::vector<T> download(const GuardedBuffer& buffer, const gpu::Stream& stream) {
  const std::vector<std::byte> bytes = buffer.download(stream);
  std::vector<T> values(bytes.size() / sizeof(T));
  std::memcpy(static_cast<void*>(values.data()), bytes.data(), bytes.size());
  return values;
}

TEST_F(Changes, CellsAreTheCpusInEveryFormatAndBecomeTheReference) {
  constexpr InputFormat format{.width = 301, .height = 203, .fit = Fit::centred};
  constexpr int frames = 24;
  constexpr int most = most_cells(format);
  const gpu::Stream stream;
  const GuardedBuffer references(sizeof(Cell) * frames * most, stream);
  std::deque<GuardedBuffer> pixels;
  std::vector<FrameSlot> slots;
  std::vector<FrameLink> links;
  std::vector<Cell> expected(std::size_t{frames} * most, ~Cell{0});
  std::mt19937 random(1);
  for (int frame = 0; frame < frames; ++frame) {
    Picture form = picture_form(1 + random() % 400, 1 + random() % 400);
    form.orientation = {(frame & 1) != 0, (frame & 2) != 0, (frame & 4) != 0};
    form.bit_depth = std::array{8, 10, 16}[frame / 8];
    const auto packing = static_cast<Packing>(frame % 3);
    form.chroma_shift_x = form.chroma_shift_y = packing == Packing::packed ? 0 : 1;
    const RandomPicture picture(form, packing, frame);
    const auto* copy = pixels.emplace_back(picture.bytes(), stream).data<std::uint8_t>();
    slots.push_back(make_slot(picture.view_of_copy(copy), format));
    links.push_back({.reference = references.data<Cell>() + frame * most, .is_due = true});
    const FrameSlot on_host = make_slot(picture.view(), format);
    for (int cell = 0; cell < cell_count(on_host); ++cell) {
      expected[frame * most + cell] = measure_cell(on_host, cell);
    }
  }
  const GuardedBuffer slots_there(slots, stream);
  const GuardedBuffer links_there(links, stream);
  const GuardedBuffer cells(expected.size() * sizeof(Cell), stream);
  const GuardedBuffer changed(frames * sizeof(int), stream);
  const ChangeBatch batch{frames,
                          most,
                          slots_there.data<FrameSlot>(),
                          links_there.data<FrameLink>(),
                          cells.data<Cell>(),
                          changed.data<int>()};
  launch_measure_cells(batch, stream.view());
  launch_compare_cells(batch, stream.view());
  EXPECT_EQ(download<Cell>(cells, stream), expected);
  EXPECT_EQ(download<Cell>(references, stream), expected);
  EXPECT_EQ(download<int>(changed, stream), std::vector(frames, 1));
}

TEST_F(Changes, PackingKeepsTheOrderAndEmptiesTheRest) {
  const gpu::Stream stream;
  std::mt19937 random(2);
  for (const auto& [frames, room] : {std::pair{1, 1}, {5, 7}, {33, 33}, {250, most_packed}}) {
    std::vector<FrameSlot> slots(frames);
    std::vector<int> changed(frames);
    std::vector<int> places(frames, -1);
    std::vector<int> origins;
    for (int frame = 0; frame < frames; ++frame) {
      slots[frame].placement.width = frame + 1;
      changed[frame] = static_cast<int>(random() % 2);
      if (changed[frame] != 0) {
        places[frame] = static_cast<int>(origins.size());
        origins.push_back(frame);
      }
    }
    std::vector<int> choices(room + 1, 0);
    choices[origins.size()] = 7;
    const GuardedBuffer slots_there(slots, stream);
    const GuardedBuffer changed_there(changed, stream);
    const GuardedBuffer choices_there(choices, stream);
    const GuardedBuffer packed(room * sizeof(FrameSlot), stream);
    const GuardedBuffer origins_there(room * sizeof(int), stream);
    const GuardedBuffer places_there(frames * sizeof(int), stream);
    const GuardedBuffer choice(sizeof(int), stream);
    launch_pack_changed({.frames = frames,
                         .slots = slots_there.data<FrameSlot>(),
                         .changed = changed_there.data<int>()},
                        {room, packed.data<FrameSlot>(), origins_there.data<int>(),
                         places_there.data<int>(), choices_there.data<int>(), choice.data<int>()},
                        stream.view());
    const std::vector<FrameSlot> found = download<FrameSlot>(packed, stream);
    for (int place = 0; place < room; ++place) {
      EXPECT_EQ(found[place].placement.width, place < std::ssize(origins) ? origins[place] + 1 : 0);
    }
    origins.resize(room);
    EXPECT_EQ(download<int>(origins_there, stream), origins);
    EXPECT_EQ(download<int>(places_there, stream), places);
    EXPECT_EQ(download<int>(choice, stream), std::vector{7});
  }
}

}  // namespace
}  // namespace saccade::kernels
