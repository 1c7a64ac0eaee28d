#include "video/libav/host_frames.h"

#include <algorithm>
#include <cstring>

extern "C" {
#include <libavutil/imgutils.h>
}

namespace saccade::video {
namespace {

constexpr int alignment = 64;

// Vector code reads and writes a little past the end of a plane.
constexpr std::size_t overrun = 2 * alignment;

// Widens all the planes together, because some decoders count on the ratio between their pitches.
std::array<int, 4> aligned_pitches(AVPixelFormat format, int width) {
  std::array<int, 4> pitches{};
  for (int unit = 16;; unit *= 2) {
    check_libav(av_image_fill_linesizes(pitches.data(), format, FFALIGN(width, unit)),
                "lay out a picture");
    if (std::all_of(pitches.begin(), pitches.end(),
                    [](int pitch) { return pitch % alignment == 0; })) {
      return pitches;
    }
  }
}

// The others leave the undecodable part of a damaged frame as they found it, and in a recycled
// buffer that is some other source's picture.
bool fills_every_frame(AVCodecID codec) {
  return codec == AV_CODEC_ID_H264 || codec == AV_CODEC_ID_VP8 || codec == AV_CODEC_ID_VP9;
}

}  // namespace

struct HostFrames::Loan {
  std::shared_ptr<HostFrames> lender;
  std::shared_ptr<Buffer> buffer;
};

void HostFrames::serve(AVCodecContext& context) {
  if ((context.codec->capabilities & AV_CODEC_CAP_DR1) != 0) {
    context.opaque = this;
    context.get_buffer2 = get_buffer;
  }
}

std::shared_ptr<const Buffer> HostFrames::buffer_of(const AVFrame& frame) const {
  const void* loan = av_buffer_get_opaque(frame.buf[0]);
  if (const std::lock_guard lock(mutex_); !loans_.contains(loan)) {
    return nullptr;
  }
  // libav must see this reference: some decoders paint over a frame that they alone hold.
  const std::shared_ptr<AVBufferRef> reference = AvBuffer(allocated(av_buffer_ref(frame.buf[0])));
  return {reference, static_cast<const Loan*>(loan)->buffer.get()};
}

HostPicture HostFrames::allocate(AVPixelFormat format, int width, int height) const {
  Layout layout{format, width, height, {}, aligned_pitches(format, width)};
  std::array<std::ptrdiff_t, 4> pitches{};
  std::copy(layout.pitch.begin(), layout.pitch.end(), pitches.begin());
  std::array<std::size_t, 4> sizes{};
  check_libav(av_image_fill_plane_sizes(sizes.data(), format, height, pitches.data()),
              "lay out a picture");
  std::array<std::size_t, 4> offsets{};
  std::size_t total = 0;
  for (std::size_t plane = 0; plane < sizes.size() && sizes[plane] > 0; ++plane) {
    offsets[plane] = total;
    total += sizes[plane] + overrun;
  }
  std::shared_ptr<Buffer> buffer = pool_->acquire(total);
  for (std::size_t plane = 0; plane < sizes.size() && sizes[plane] > 0; ++plane) {
    layout.data[plane] = buffer->data + offsets[plane];
  }
  return {layout, std::move(buffer)};
}

void HostFrames::rethrow_failure() const {
  const std::lock_guard lock(mutex_);
  if (failure_) {
    std::rethrow_exception(failure_);
  }
}

int HostFrames::get_buffer(AVCodecContext* context, AVFrame* frame, int flags) noexcept {
  if (!is_describable(static_cast<AVPixelFormat>(frame->format), frame->color_range)) {
    return avcodec_default_get_buffer2(context, frame, flags);
  }
  auto& self = *static_cast<HostFrames*>(context->opaque);
  try {
    self.lend(*context, *frame);
    return 0;
  } catch (...) {
    const std::lock_guard lock(self.mutex_);
    self.failure_ = std::current_exception();
    return AVERROR(ENOMEM);
  }
}

void HostFrames::end_loan(void* loan, std::uint8_t* /*data*/) noexcept {
  const std::unique_ptr<Loan> ended(static_cast<Loan*>(loan));
  const std::lock_guard lock(ended->lender->mutex_);
  ended->lender->loans_.erase(loan);
}

void HostFrames::lend(AVCodecContext& context, AVFrame& frame) {
  int width = frame.width;
  int height = frame.height;
  std::array<int, AV_NUM_DATA_POINTERS> pitch_alignments{};
  avcodec_align_dimensions2(&context, &width, &height, pitch_alignments.data());
  const auto [layout, buffer] = allocate(static_cast<AVPixelFormat>(frame.format), width, height);
  if (!fills_every_frame(context.codec_id)) {
    std::memset(buffer->data, 0, buffer->size);
  }
  auto loan = std::make_unique<Loan>(Loan{shared_from_this(), buffer});
  frame.buf[0] = allocated(av_buffer_create(buffer->data, buffer->size, end_loan, loan.get(), 0));
  std::copy(layout.data.begin(), layout.data.end(), frame.data);
  std::copy(layout.pitch.begin(), layout.pitch.end(), frame.linesize);
  frame.extended_data = frame.data;
  const Loan* lent = loan.release();
  const std::lock_guard lock(mutex_);
  loans_.insert(lent);
}

}  // namespace saccade::video
