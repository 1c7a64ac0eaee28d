#include "bench/transfer/host_ends.h"

#include <algorithm>
#include <array>
#include <opencv2/imgproc.hpp>

#include "base/error.h"
#include "engine/cpu/preprocess.h"
#include "engine/network.h"
#include "model/model.h"
#include "video/image/scaler.h"

namespace saccade::bench {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int channels = 3;

bool suits_opencv(const Picture& picture) {
  const bool planar = std::ranges::all_of(
      picture.planes, [](const Plane& plane) { return plane.step == 1 && plane.pitch > 0; });
  const bool halved = picture.chroma_shift_x == 1 && picture.chroma_shift_y == 1 &&
                      picture.width % 2 == 0 && picture.height % 2 == 0;
  return planar && halved && picture.bit_depth == 8 && !picture.full_range &&
         picture.orientation == Orientation{} &&
         (picture.matrix == ColorMatrix::bt601 || picture.matrix == ColorMatrix::bt709);
}

// Keeps its pictures between requests, so that it allocates nothing once it has seen their size.
class Preprocessor {
 public:
  explicit Preprocessor(const InputFormat& format) : format_(format) {}

  // Writes three planes of floats.
  void write(const FrameSlot& slot, float* sample) {
    const cv::Size size(format_.width, format_.height);
    std::array<cv::Mat, channels> planes;
    for (int channel = 0; channel < channels; ++channel) {
      planes[channel] = cv::Mat(size, CV_32F, sample + std::ptrdiff_t{channel} * size.area());
    }
    if (!suits_opencv(slot.picture)) {
      interleaved_.create(size, CV_32FC3);
      engine::cpu::preprocess(slot, format_, {.pitch = channels}, interleaved_.ptr<float>());
      cv::split(interleaved_, planes.data());
      return;
    }
    convert(slot.picture);
    letterbox(slot);
    cv::split(padded_, levels_.data());
    for (int channel = 0; channel < channels; ++channel) {
      const cv::Mat& levels = levels_[format_.blue_first ? channels - 1 - channel : channel];
      levels.convertTo(planes[channel], CV_32F, format_.scale[channel], format_.offset[channel]);
    }
  }

 private:
  // With swscale, as cv::VideoCapture does.
  void convert(const Picture& picture) {
    constexpr int padding = 64;
    video::Layout from{AV_PIX_FMT_YUV420P, picture.width, picture.height};
    for (int index = 0; index < channels; ++index) {
      from.data[index] = const_cast<std::uint8_t*>(picture.planes[index].data);
      from.pitch[index] = picture.planes[index].pitch;
    }
    wide_rgb_.create(picture.height, (picture.width / padding + 1) * padding, CV_8UC3);
    rgb_ = wide_rgb_.colRange(0, picture.width);
    scaler_.convert(from,
                    {AV_PIX_FMT_RGB24,
                     picture.width,
                     picture.height,
                     {rgb_.data},
                     {static_cast<int>(rgb_.step)}},
                    picture.matrix, false);
  }

  void letterbox(const FrameSlot& slot) {
    const Placement& place = slot.placement;
    cv::resize(rgb_, resized_, {place.width, place.height}, 0, 0,
               slot.by_area ? cv::INTER_AREA : cv::INTER_LINEAR);
    cv::copyMakeBorder(resized_, padded_, place.top, format_.height - place.top - place.height,
                       place.left, format_.width - place.left - place.width, cv::BORDER_CONSTANT,
                       cv::Scalar::all(format_.padding));
  }

  InputFormat format_;
  video::Scaler scaler_{video::Scaler::Quality::quick};
  cv::Mat wide_rgb_;
  cv::Mat rgb_;
  cv::Mat resized_;
  cv::Mat padded_;
  std::array<cv::Mat, channels> levels_;
  cv::Mat interleaved_;
};

class HostEndsEngine final : public engine::Engine, engine::Lane {
 public:
  HostEndsEngine(const model::Model& detector, const std::optional<gpu::Device>& device,
                 const engine::EngineOptions& options)
      : batch_(std::max(options.batch, 1)),
        input_(detector.input),
        head_(detector.head),
        recorder_(options.recorder),
        network_(engine::make_network(detector.graph, batch_, device)),
        preprocessor_(input_),
        tensor_{.shape = {batch_, channels, input_.height, input_.width}} {
    tensor_.reals.resize(graph::element_count(tensor_.shape));
  }

  std::vector<int> batch_sizes() const override { return {batch_}; }
  int lane_count() const override { return 1; }
  engine::Lane& lane(int /*index*/) override { return *this; }

  std::vector<result::Prediction> predict(std::span<const InferenceRequest> requests) override {
    const int count = static_cast<int>(requests.size());
    const TimePoint begun = Clock::now();
    const std::vector<Placement> placements = fill_tensor(requests);
    const TimePoint filled = Clock::now();
    const std::vector<graph::Tensor> outputs = network_->run({&tensor_, 1});
    const TimePoint returned = Clock::now();
    std::vector<const float*> raw(outputs.size());
    std::ranges::transform(outputs, raw.begin(),
                           [](const auto& each) { return each.reals.data(); });
    std::vector<result::Prediction> predictions(count);
    for (int index = 0; index < count; ++index) {
      predictions[index] = tasks::decode(head_, raw, index, placements[index],
                                         requests[index].class_thresholds.get());
    }
    if (recorder_) {
      const TimePoint ended = Clock::now();
      recorder_->record(host_row_, {Stage::batch, begun, ended, count});
      recorder_->record(host_row_, {Stage::preprocess, begun, filled, count});
      record_network({Stage::network, filled, returned, count});
      recorder_->record(host_row_, {Stage::postprocess, returned, ended, count});
    }
    return predictions;
  }

 private:
  std::vector<Placement> fill_tensor(std::span<const InferenceRequest> requests) {
    if (std::ssize(requests) > batch_) {
      throw Error("a lane was given more frames than its largest batch");
    }
    std::vector<Placement> placements;
    placements.reserve(requests.size());
    float* sample = tensor_.reals.data();
    for (const InferenceRequest& request : requests) {
      if (request.buffer && request.buffer->memory == Memory::device) {
        throw Error("OpenCV cannot read a frame that is in a GPU's memory");
      }
      const FrameSlot slot = make_slot(request.picture, input_);
      preprocessor_.write(slot, sample);
      placements.push_back(slot.placement);
      sample += tensor_.reals.size() / batch_;
    }
    return placements;
  }

  void record_network(const Span& whole) const {
    std::vector<Span> spans = network_->last_spans();
    if (spans.empty()) {
      recorder_->record(host_row_, whole);
    }
    for (Span& span : spans) {
      span.frames = whole.frames;
      recorder_->record(stream_row_, span);
      if (span.stage == Stage::network) {
        recorder_->record(stream_row_, {Stage::compute, span.begin, span.end, span.frames});
      }
    }
  }

  int batch_;
  InputFormat input_;
  tasks::Head head_;
  std::shared_ptr<Recorder> recorder_;
  Row host_row_{RowKind::lane, "lane 0"};
  Row stream_row_{RowKind::stream, "lane 0 compute"};
  std::unique_ptr<engine::Network> network_;
  Preprocessor preprocessor_;
  graph::Tensor tensor_;
};

}  // namespace

std::unique_ptr<engine::Engine> make_host_ends_engine(const model::Model& detector,
                                                      const std::optional<gpu::Device>& device,
                                                      const engine::EngineOptions& options) {
  return std::make_unique<HostEndsEngine>(detector, device, options);
}

}  // namespace saccade::bench
