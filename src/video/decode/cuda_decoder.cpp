#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/log.h"
#include "base/shared_library.h"
#include "gpu/capture_gate.h"
#include "gpu/cuda_owners.h"
#include "gpu/slow_call.h"
#include "video/decode/decoder.h"
#include "video/decode/nvdec_health.h"
#include "video/decode/surface.h"
#include "video/file/reader.h"
#include "video/libav/codec.h"
#include "video/libav/describe.h"
#include "video/libav/libav_versions.h"

// Before libav's header, which would include it with C linkage.
#include <cuda.h>

extern "C" {
#include <libavutil/hwcontext.h>
#include <libavutil/hwcontext_cuda.h>
}

namespace saccade::video {
namespace {

// Mapping a picture waits until it is decoded. With this many more already submitted, the card
// stays busy while we map, copy and demux.
constexpr int pictures_ahead = 2;

// Surfaces whose copy may still be running. Each is waited for this many frames later, by which
// time the wait is free.
constexpr int copies_in_flight = 2;

// NVDEC allows 32, and libav adds three to what it reports.
constexpr int most_reported_surfaces = 28;

// In milliseconds. Decoding a picture takes a few, and opening a decoder about 70.
constexpr double slow_decoding = 30;

// The driver's libraries are looked up at run time, so that the program starts without them. They
// are never closed, or libav would load and unload them for every file.
bool has_nvcuvid() {
  static const bool loaded(SharedLibrary("libnvcuvid.so.1"));
  return loaded;
}

CUcontext primary_context(int device_index) {
  static const auto get_current =
      SharedLibrary("libcuda.so.1").find<CUresult(CUcontext*)>("cuCtxGetCurrent");
  gpu::use_device(device_index);
  CUcontext context = nullptr;
  if (get_current == nullptr || get_current(&context) != CUDA_SUCCESS || context == nullptr) {
    throw Error("the driver gave no CUDA context");
  }
  return context;
}

// A container that is given one card of several may have the library, and yet no decoder.
void ask_for_h264() {
  // The SDK's CUVIDDECODECAPS, whose header is no part of the toolkit.
  struct Capabilities {
    int codec = 4;          // H.264
    int chroma_format = 1;  // 4:2:0
    unsigned bit_depth_minus_8 = 0;
    std::array<unsigned, 3> reserved{};
    unsigned char is_supported = 0;
    std::array<unsigned char, 63> limits{};
  } capabilities;
  static_assert(sizeof capabilities == 88);
  static const auto ask =
      SharedLibrary("libnvcuvid.so.1").find<CUresult(Capabilities*)>("cuvidGetDecoderCaps");
  if (ask == nullptr) {
    throw Error("the driver's libnvcuvid.so.1 has no cuvidGetDecoderCaps; update the driver");
  }
  const gpu::DecoderChange change = gpu::begin_decoder_change();
  const gpu::SlowCall call("asking NVDEC what it decodes", 0);
  if (const CUresult status = ask(&capabilities); status != CUDA_SUCCESS) {
    throw Error(fmt::format(
        "NVDEC does not answer (cuvidGetDecoderCaps gave CUDA error {}); check that libnvcuvid is "
        "the running driver's, and in a container try giving it all of the machine's cards",
        static_cast<int>(status)));
  }
  if (capabilities.is_supported == 0) {
    throw Error("this card, or this MIG instance of it, has no NVDEC");
  }
}

// libav keeps the stream in its device, so each decoder has a device of its own.
AvBuffer make_libav_device(int device_index, gpu::StreamView stream) {
  AvBuffer device(av_hwdevice_ctx_alloc(AV_HWDEVICE_TYPE_CUDA));
  if (!device) {
    throw Error("this FFmpeg was built without CUDA");
  }
  auto& cuda =
      *static_cast<AVCUDADeviceContext*>(reinterpret_cast<AVHWDeviceContext*>(device->data)->hwctx);
  cuda.cuda_ctx = primary_context(device_index);
  cuda.stream = stream;
  check_libav(av_hwdevice_ctx_init(device.get()), "open the card in FFmpeg");
  return device;
}

// Not always the codec's default decoder: for AV1 that is libdav1d. Null when there is none.
const AVCodec* find_accelerated_decoder(AVCodecID id) {
  const AVCodec* codec = avcodec_find_decoder_by_name(avcodec_get_name(id));
  for (int index = 0; codec != nullptr; ++index) {
    const AVCodecHWConfig* config = avcodec_get_hw_config(codec, index);
    if (config == nullptr) {
      break;
    }
    if (config->device_type == AV_HWDEVICE_TYPE_CUDA) {
      return codec;
    }
  }
  return nullptr;
}

bool offers_cuda(const AVPixelFormat* formats) {
  for (; *formats != AV_PIX_FMT_NONE; ++formats) {
    if (*formats == AV_PIX_FMT_CUDA) {
      return true;
    }
  }
  return false;
}

const AVHWFramesContext& frames_context(const AVBufferRef& reference) {
  return *reinterpret_cast<const AVHWFramesContext*>(reference.data);
}

// NVDEC takes some formats only to hand them back as 4:2:0.
bool keeps_colour(AVPixelFormat coded, AVPixelFormat surface) {
  const AVPixFmtDescriptor& from = *av_pix_fmt_desc_get(coded);
  const AVPixFmtDescriptor& to = *av_pix_fmt_desc_get(surface);
  return from.nb_components == 3 && (from.flags & AV_PIX_FMT_FLAG_RGB) == 0 &&
         from.log2_chroma_w == to.log2_chroma_w && from.log2_chroma_h == to.log2_chroma_h;
}

class CudaDecoder final : public Decoder {
 public:
  CudaDecoder(const AVCodec& codec, const VideoStream& stream,
              std::shared_ptr<gpu::BufferPool> pool, Surfaces surfaces)
      : video_(stream),
        pool_(std::move(pool)),
        surfaces_(surfaces),
        context_(make_decoder_context(codec, stream)) {
    context_->hw_device_ctx = make_libav_device(device_index(), stream_.view()).release();
    context_->opaque = this;
    context_->get_format = get_format;
    context_->thread_count = 1;
    lend_surfaces(*context_);
    context_->apply_cropping = 0;  // libav cannot crop a surface's left or top.
    const LoggedErrors errors;
    const int status = avcodec_open2(context_.get(), nullptr, nullptr);
    change_ = {};
    if (status < 0) {
      refuse(errors.first_or(libav_message(status)));
    }
  }

  // The members release their surfaces next, and copies may still be reading those.
  ~CudaDecoder() override {
    cudaStreamSynchronize(stream_.view());
    begin_change();
  }

  void send(AVPacket* packet) override {
    av_frame_unref(frame_.get());
    if (packet != nullptr) {
      if (!std::exchange(started_, true)) {
        decode_ahead(*context_, *packet, ahead());
      }
      at_keyframe_ = (packet->flags & AV_PKT_FLAG_KEY) != 0;
      last_serial_ = serial_of(*packet);
    }
    const gpu::SlowCall call(has_output_ ? "decoding a picture" : "opening a decoder",
                             slow_decoding);
    const LoggedErrors errors;
    judge(send_packet(*context_, packet), errors);
  }

  const AVFrame* receive() override {
    const gpu::SlowCall call("receiving a picture", slow_decoding);
    for (int failures = 0; failures < most_failed_receives; ++failures) {
      const LoggedErrors errors;
      const int status = avcodec_receive_frame(context_.get(), frame_.get());
      judge(is_exhausted(status) ? 0 : status, errors);
      if (is_exhausted(status)) {
        break;
      }
      if (status >= 0) {
        accept_frame();
        return frame_.get();
      }
    }
    return nullptr;
  }

  Frame keep() override {
    gpu::use_device(device_index());
    const AVHWFramesContext& surface = frames_context(*frame_->hw_frames_ctx);
    const SurfaceCopy plan(*frame_, surface.sw_format, surface.height);
    if (video_.prompt && std::exchange(reserved_bytes_, plan.bytes()) != plan.bytes()) {
      reserved_.reset();
      reserved_ = pool_->reserve(plan.bytes());
    }
    std::shared_ptr<Buffer> buffer = pool_->acquire(plan.bytes());
    const gpu::SlowCall call("copying a picture", slow_decoding);
    // A frame that was dropped unread can return to the pool while it is still being written.
    stream_.wait(buffer->written);
    gpu::check(
        cudaMemcpy2DAsync(buffer->data, plan.pitch(), frame_->data[0], frame_->linesize[0],
                          plan.row_bytes(), plan.rows(), cudaMemcpyDeviceToDevice, stream_.view()),
        "copy a decoded frame");
    gpu::check(cudaEventRecord(buffer->written, stream_.view()), "record a frame's copy");
    Frame kept{.picture = describe(plan.layout_at(buffer->data), *frame_, video_),
               .buffer = std::move(buffer)};
    hold_until_copied();
    return kept;
  }

  bool met_damage() const override { return damage_count_ > 0; }
  std::int64_t damage_count() const override { return damage_count_; }

  bool rest() override {
    gpu::use_device(device_index());
    gpu::check(cudaStreamSynchronize(stream_.view()), "finish copying decoded frames");
    av_frame_unref(frame_.get());
    for (Copy& copy : copies_) {
      av_frame_unref(copy.surface.get());
    }
    return !rebuilt_ && rest_context(*context_);
  }

  void restart(const VideoStream& stream) override {
    gpu::use_device(device_index());
    video_ = stream;
    restart_context(*context_, stream, ahead());
  }

 private:
  struct Copy {
    AvFrame surface = make_frame();
    // Not the buffer's own event, which goes wherever the buffer goes next.
    gpu::Event done{gpu::Event::Use::quiet};
  };

  int ahead() const { return video_.prompt ? 0 : pictures_ahead; }
  int device_index() const { return pool_->options().device_index; }

  void begin_change() {
    if (!change_) {
      change_ = gpu::begin_decoder_change();
    }
  }

  // libav calls this for each new size or format, and again without CUDA if NVDEC will not start.
  static AVPixelFormat get_format(AVCodecContext* context, const AVPixelFormat* formats) noexcept {
    auto& self = *static_cast<CudaDecoder*>(context->opaque);
    self.begin_change();
    self.rebuilt_ = self.has_output_;
    if (self.objection_ == nullptr) {
      self.objection_ = offers_cuda(formats) ? self.prepare_surfaces()
                        : self.offered_cuda_ ? ""
                                             : unsupported_format;
      self.offered_cuda_ = offers_cuda(formats);
    }
    return self.objection_ == nullptr ? AV_PIX_FMT_CUDA : AV_PIX_FMT_NONE;
  }

  // Returns an objection, or null. An empty one leaves the explaining to libav's log.
  const char* prepare_surfaces() noexcept {
    const AVCodecID codec = context_->codec_id;
    if ((codec == AV_CODEC_ID_VP9 || codec == AV_CODEC_ID_AV1) && has_output_ && !at_keyframe_) {
      // libav would start a new decoder, which lacks the frames that this one refers to.
      return "the size changes between keyframes";
    }
    if (std::int64_t{context_->width} * context_->height > context_->max_pixels) {
      return "the picture is too large";
    }
    context_->extra_hw_frames = 0;
    AVBufferRef* reported = nullptr;
    avcodec_get_hw_frames_parameters(context_.get(), context_->hw_device_ctx, AV_PIX_FMT_CUDA,
                                     &reported);
    const AvBuffer needs(reported);
    if (!needs || !keeps_colour(context_->sw_pix_fmt, frames_context(*needs).sw_format)) {
      return unsupported_format;
    }
    // libav's own spare surfaces cover the copies in flight.
    const int room = std::max(most_reported_surfaces - frames_context(*needs).initial_pool_size, 0);
    context_->extra_hw_frames = surfaces_ == Surfaces::most ? room : std::min(pictures_ahead, room);
    return nullptr;
  }

  // Tells the card's faults from the stream's. Several decoders log a fault and return success.
  void judge(int status, const LoggedErrors& errors) {
    change_ = {};
    // A damaged stream can make a call fail too, but only once the decoder has been made.
    if (!has_output_ && errors.mention("CUDA_ERROR") && !errors.mention("NOT_SUPPORTED") &&
        !errors.mention("cuvidDecodePicture") && !errors.mention("INVALID_VALUE")) {
      report_nvdec_failure("NVDEC has failed to open a decoder: " + errors.first_or(""));
    }
    if (objection_ != nullptr) {
      refuse(*objection_ != '\0' ? objection_ : format_refusal(errors.first_or("")));
    }
    if (status == AVERROR(ENOMEM) || errors.mention("No decoder surfaces left")) {
      log::debug("NVDEC has run out of surfaces");
      throw OutOfSurfaces(explain("it needs more surfaces than the card has"));
    }
    if (status == AVERROR_EXTERNAL || status == AVERROR(ENOSYS) || status == AVERROR_PATCHWELCOME ||
        errors.mention("CUDA_ERROR")) {
      refuse(format_refusal(errors.first_or(libav_message(status))));
    }
    damage_count_ += status < 0 ? 1 : 0;
  }

  void accept_frame() {
    if (frame_->format != AV_PIX_FMT_CUDA || frame_->hw_frames_ctx == nullptr ||
        frame_->data[0] == nullptr) {
      refuse("a frame was not decoded on the card");
    }
    if (context_->codec_id == AV_CODEC_ID_AV1) {
      // As libdav1d counts it: a frame belongs to the packet that shows it.
      set_serial(*frame_, last_serial_);
    }
    has_output_ = true;
    damage_count_ += is_damaged(*frame_) ? 1 : 0;
  }

  // The decoder reuses a surface as soon as its frame is released.
  void hold_until_copied() {
    Copy& copy = copies_[next_copy_];
    next_copy_ = (next_copy_ + 1) % copies_.size();
    copy.done.synchronize();
    av_frame_unref(copy.surface.get());
    av_frame_move_ref(copy.surface.get(), frame_.get());
    copy.done.record(stream_.view());
  }

  std::string explain(std::string_view cause) const {
    const char* format = av_get_pix_fmt_name(context_->sw_pix_fmt);
    return fmt::format("NVDEC cannot decode this {}x{} {} ({}): {}", context_->width,
                       context_->height, context_->codec->name,
                       format == nullptr ? "unknown pixel format" : format, cause);
  }

  [[noreturn]] void refuse(std::string_view cause) const { throw CardRefusal(explain(cause)); }

  VideoStream video_;
  std::shared_ptr<gpu::BufferPool> pool_;
  std::shared_ptr<void> reserved_;
  std::size_t reserved_bytes_ = 0;
  Surfaces surfaces_;
  // Mapping a surface runs a kernel, which must not queue behind the network's.
  gpu::Stream stream_{gpu::Stream::Priority::high};
  gpu::DecoderChange change_;  // Until libav's call returns, or the context has been freed.
  AvCodecContext context_;
  AvFrame frame_ = make_frame();
  std::array<Copy, copies_in_flight> copies_;
  std::size_t next_copy_ = 0;
  const char* objection_ = nullptr;
  std::intptr_t last_serial_ = 0;
  bool offered_cuda_ = false;  // When libav last asked for a format.
  bool started_ = false;
  bool at_keyframe_ = false;
  bool has_output_ = false;
  bool rebuilt_ = false;  // Whether libav has replaced the NVDEC decoder that gave the first frame.
  std::int64_t damage_count_ = 0;
};

}  // namespace

std::unique_ptr<Decoder> make_cuda_decoder(const VideoStream& stream,
                                           std::shared_ptr<gpu::BufferPool> device_pool,
                                           Surfaces surfaces) {
  const AVCodecID id = stream.parameters->codec_id;
  const AVCodec* codec = find_accelerated_decoder(id);
  if (codec == nullptr) {
    throw CardRefusal(fmt::format("NVDEC cannot decode {}", avcodec_get_name(id)));
  }
  if (!has_nvcuvid()) {
    throw CardRefusal("NVDEC cannot be used: the driver's libnvcuvid.so.1 is missing");
  }
  try {
    gpu::use_device(device_pool->options().device_index);
    return std::make_unique<CudaDecoder>(*codec, stream, std::move(device_pool), surfaces);
  } catch (const CardRefusal&) {
    throw;
  } catch (const Error& error) {
    const std::string cause = fmt::format("NVDEC cannot be used: {}", error.what());
    report_nvdec_failure(cause);
    throw CardRefusal(cause);
  }
}

std::optional<std::string> nvdec_missing() {
  route_libav_log();
  if (find_accelerated_decoder(AV_CODEC_ID_H264) == nullptr) {
    return "this FFmpeg was built without NVDEC";
  }
  if (!has_nvcuvid()) {
    return "the driver's libnvcuvid.so.1 is missing; install the driver's decode package, or in a "
           "container set NVIDIA_DRIVER_CAPABILITIES=compute,utility,video";
  }
  return std::nullopt;
}

std::optional<std::string> nvdec_problem(const gpu::Device& device) {
  if (std::optional<std::string> missing = nvdec_missing()) {
    return missing;
  }
  try {
    make_libav_device(device.index, nullptr);
    ask_for_h264();
  } catch (const Error& error) {
    return error.what();
  }
  return std::nullopt;
}

}  // namespace saccade::video
