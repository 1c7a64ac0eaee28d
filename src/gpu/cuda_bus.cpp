#include <algorithm>
#include <cstring>
#include <random>
#include <span>
#include <utility>
#include <vector>

#include "base/error.h"
#include "gpu/bus.h"
#include "gpu/cuda_transfer.h"
#include "gpu/cuda_versions.h"
#include "gpu/pool.h"

namespace saccade::gpu {
namespace {

// Bytes that every buffer repeats from its start.
using Pattern = std::span<const std::uint8_t>;

template <typename Visit>
void for_each_piece(Pattern pattern, std::size_t bytes, const Visit& visit) {
  for (std::size_t at = 0; at < bytes; at += pattern.size()) {
    visit(at, std::min(pattern.size(), bytes - at));
  }
}

bool holds(Pattern pattern, const std::uint8_t* host, std::size_t bytes) {
  bool equal = true;
  for_each_piece(pattern, bytes, [&](std::size_t at, std::size_t size) {
    equal = equal && std::memcmp(host + at, pattern.data(), size) == 0;
  });
  return equal;
}

cudaMemoryType kind_of(const void* address) {
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, address), "find where an upload landed");
  return attributes.type;
}

// One buffer's way across.
class Crossing {
 public:
  virtual ~Crossing() = default;

  // Not timed. Managed memory stays where it was last used, and would otherwise cross only once.
  virtual void go_back(StreamView stream) = 0;
  virtual void cross(StreamView stream) = 0;
  virtual bool arrived(Pattern pattern) const = 0;
};

class Upload final : public Crossing {
 public:
  Upload(const Traffic& traffic, int device_index, Pattern pattern)
      : pool_({.memory = frame_memory(traffic.options), .device_index = device_index}),
        // The pool itself would lend pageable memory in place of what it cannot get.
        source_(allocate_buffer(pool_.options().memory, traffic.bytes, device_index)),
        link_(traffic.options, device_index) {
    pool_.return_to_host(*source_);
    for_each_piece(pattern, source_->size, [&](std::size_t at, std::size_t size) {
      std::memcpy(source_->data + at, pattern.data(), size);
    });
    link_.stage(*source_);
    if (link_.is_deferred(*source_)) {
      kernel_output_ = DeviceBuffer(source_->size);
    }
  }

  void go_back(StreamView /*stream*/) override {
    // With no room on the card, an Uplink gives a host address and copies nothing.
    if (landed_ != nullptr && kind_of(landed_) == cudaMemoryTypeHost) {
      throw Error("the card has no room for the copy");
    }
    pool_.return_to_host(*source_);
  }

  void cross(StreamView stream) override {
    landed_ = link_.send(*source_, stream);
    if (link_.is_deferred(*source_)) {
      launch_copy(kernel_output_.data(), landed_, source_->size, stream);
      landed_ = kernel_output_.data<std::uint8_t>();
    }
  }

  bool arrived(Pattern pattern) const override {
    if (landed_ == nullptr) {
      return false;
    }
    std::vector<std::uint8_t> seen(source_->size);
    check(cudaMemcpy(seen.data(), landed_, seen.size(), cudaMemcpyDefault), "read an upload back");
    return holds(pattern, seen.data(), seen.size());
  }

 private:
  BufferPool pool_;
  std::shared_ptr<Buffer> source_;
  Uplink link_;
  DeviceBuffer kernel_output_;
  const std::uint8_t* landed_ = nullptr;
};

DeviceBuffer filled_on_card(Pattern pattern, std::size_t bytes, StreamView stream) {
  DeviceBuffer buffer(bytes);
  for_each_piece(pattern, bytes, [&](std::size_t at, std::size_t size) {
    copy_async(buffer.data() + at, pattern.data(), size, stream);
  });
  return buffer;
}

class Download final : public Crossing {
 public:
  Download(const Traffic& traffic, int device_index, DeviceBuffer source)
      : options_(traffic.options),
        device_index_(device_index),
        source_(std::move(source)),
        link_(options_, device_index, source_.size()) {}

  void go_back(StreamView stream) override {
    if (options_.mode == Memory::managed) {
      check(prefetch(link_.direct(), link_.size(), device_index_, stream),
            "move managed memory to the card");
      link_.fill(source_.data(), link_.size(), stream);
    }
  }

  void cross(StreamView stream) override {
    if (options_.mode != Memory::managed) {
      link_.fill(source_.data(), link_.size(), stream);
    } else if (options_.prefetch) {
      link_.close(stream);
    } else {
      link_.fault_in(link_.size());
    }
  }

  bool arrived(Pattern pattern) const override {
    return holds(pattern, link_.host(), link_.size());
  }

 private:
  TransferOptions options_;
  int device_index_;
  DeviceBuffer source_;
  Downlink link_;
};

// A Downlink never uses write-combined memory, because the CPU reads it so slowly.
class WriteCombinedDownload final : public Crossing {
 public:
  explicit WriteCombinedDownload(DeviceBuffer source)
      : source_(std::move(source)), host_(source_.size(), PinnedBuffer::Caching::write_combined) {}

  void go_back(StreamView /*stream*/) override {}

  void cross(StreamView stream) override {
    check(
        cudaMemcpyAsync(host_.data(), source_.data(), host_.size(), cudaMemcpyDeviceToHost, stream),
        "copy to write-combined memory");
  }

  bool arrived(Pattern pattern) const override {
    return holds(pattern, host_.data<std::uint8_t>(), host_.size());
  }

 private:
  DeviceBuffer source_;
  PinnedBuffer host_;
};

class CudaRoute final : public TransferPath {
 public:
  CudaRoute(const Traffic& traffic, int device_index, Pattern pattern)
      : pattern_(pattern.begin(), pattern.end()),
        streams_(traffic.streams * (traffic.direction == Direction::both_at_once ? 2 : 1)),
        finished_(streams_.size()) {
    // With both directions at once, this order gives uploads the even streams and downloads the
    // odd.
    for (int copy = 0; copy < traffic.copies; ++copy) {
      if (traffic.goes_up()) {
        crossings_.push_back(std::make_unique<Upload>(traffic, device_index, pattern_));
      }
      if (traffic.goes_down()) {
        crossings_.push_back(make_download(traffic, device_index));
      }
    }
  }

  double cross() override {
    const Stream& first = streams_.front();
    for (const auto& crossing : crossings_) {
      crossing->go_back(first.view());
    }
    first.synchronize();

    // The host's clock would also count the time that a sleeping thread takes to wake.
    begin_.record(first.view());
    for (std::size_t index = 1; index < streams_.size(); ++index) {
      streams_[index].wait(begin_.get());
    }
    for (std::size_t index = 0; index < crossings_.size(); ++index) {
      crossings_[index]->cross(streams_[index % streams_.size()].view());
    }
    for (std::size_t index = 1; index < streams_.size(); ++index) {
      finished_[index].record(streams_[index].view());
      first.wait(finished_[index].get());
    }
    end_.record(first.view());
    end_.synchronize();
    return end_.milliseconds_since(begin_) / 1e3;
  }

  bool arrived() const override {
    return std::ranges::all_of(crossings_,
                               [&](const auto& crossing) { return crossing->arrived(pattern_); });
  }

 private:
  std::unique_ptr<Crossing> make_download(const Traffic& traffic, int device_index) const {
    DeviceBuffer source = filled_on_card(pattern_, traffic.bytes, streams_.front().view());
    if (traffic.options.write_combined) {
      return std::make_unique<WriteCombinedDownload>(std::move(source));
    }
    return std::make_unique<Download>(traffic, device_index, std::move(source));
  }

  std::vector<std::uint8_t> pattern_;
  std::vector<Stream> streams_;
  std::vector<Event> finished_;
  Event begin_{Event::Use::timing};
  Event end_{Event::Use::timing};
  std::vector<std::unique_ptr<Crossing>> crossings_;
};

class CudaBus final : public Bus {
 public:
  explicit CudaBus(Device device) : device_(std::move(device)), noise_(period + shifts) {
    std::minstd_rand random(1);
    std::ranges::generate(noise_, [&] { return static_cast<std::uint8_t>(1 + random() % 255); });
  }

  std::unique_ptr<TransferPath> open(const Traffic& traffic) override {
    use_device(device_.index);
    // New memory may still hold the last route's bytes, which must not pass for this one's.
    const Pattern pattern = Pattern(noise_).subspan(opened_++ % shifts, period);
    return std::make_unique<CudaRoute>(traffic, device_.index, pattern);
  }

  std::size_t free_bytes() const override { return free_memory(device_); }
  std::optional<PcieLink> link() const override { return read_pcie_link(device_.pci_address); }

 private:
  static constexpr std::size_t period = 1'000'000;
  static constexpr std::size_t shifts = 4096;

  Device device_;
  std::vector<std::uint8_t> noise_;
  std::size_t opened_ = 0;
};

}  // namespace

std::unique_ptr<Bus> open_bus(const Device& device) {
  return std::make_unique<CudaBus>(device);
}

}  // namespace saccade::gpu
