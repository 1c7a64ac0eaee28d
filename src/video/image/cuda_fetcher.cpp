#include <optional>

#include "base/timing/stage_timer.h"
#include "gpu/cuda_clock.h"
#include "gpu/cuda_transfer.h"
#include "result/frame_copy.h"
#include "video/image/fetcher.h"

namespace saccade::video {
namespace {

class CudaFetcher final : public Fetcher {
 public:
  CudaFetcher(int device_index, const FetcherOptions& options)
      : device_index_(device_index),
        transfer_(options.transfer),
        recorder_(options.recorder),
        row_{RowKind::stream, options.row_name} {}

  Picture fetch(const Frame& frame) override {
    const ProfilerRange range(Stage::fetch);
    gpu::use_device(device_index_);
    const Buffer& source = *frame.buffer;
    if (!link_ || link_->size() < source.size) {
      link_.emplace(transfer_, device_index_, source.size);
    }
    copy(source, *link_);
    const std::chrono::nanoseconds faults = link_->fault_in(source.size);
    if (recorder_) {
      Span span = clock_.span(Stage::fetch, began_, ended_, 1, source.size);
      span.end += faults;
      recorder_->record(row_, span);
    }
    return picture_in_copy(frame.picture, *frame.buffer, link_->host());
  }

 private:
  void copy(const Buffer& source, const gpu::Downlink& link) const {
    stream_.wait(source.written);
    began_.record(stream_.view());
    link.open(stream_.view());
    link.fill(source.data, source.size, stream_.view());
    link.close(stream_.view());
    ended_.record(stream_.view());
    ended_.synchronize();
  }

  int device_index_;
  gpu::TransferOptions transfer_;
  std::shared_ptr<Recorder> recorder_;
  Row row_;
  gpu::Stream stream_;
  gpu::DeviceClock clock_;
  gpu::Event began_{gpu::Event::Use::timing};
  gpu::Event ended_{gpu::Event::Use::timing};
  std::optional<gpu::Downlink> link_;
};

}  // namespace

std::unique_ptr<Fetcher> make_fetcher(int device_index, const FetcherOptions& options) {
  gpu::use_device(device_index);
  return std::make_unique<CudaFetcher>(device_index, options);
}

}  // namespace saccade::video
