#include "video/packets/packet_store.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <limits>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/log.h"

namespace saccade::video {
namespace {

// A file's space comes back only when all its packets are gone.
constexpr off_t file_bytes = off_t{256} << 20;

class HeldPacket final : public Packet {
 public:
  HeldPacket(const AVPacket& packet, std::shared_ptr<std::atomic<std::size_t>> total)
      : total_(std::move(total)) {
    check_libav(av_packet_ref(packet_.get(), &packet), "keep a packet");
    av_packet_free_side_data(packet_.get());
    *total_ += packet_->size;
  }
  ~HeldPacket() override { *total_ -= packet_->size; }

  AvPacket load() const override {
    AvPacket copy = make_packet();
    copy->buf = allocated(av_buffer_ref(packet_->buf));
    copy->data = packet_->data;
    copy->size = packet_->size;
    return copy;
  }

 private:
  AvPacket packet_ = make_packet();
  std::shared_ptr<std::atomic<std::size_t>> total_;
};

}  // namespace

AvParameters copy_parameters(const AVCodecParameters& parameters) {
  AvParameters copy(allocated(avcodec_parameters_alloc()));
  check_libav(avcodec_parameters_copy(copy.get(), &parameters), "copy a stream's description");
  return copy;
}

void set_extradata(AVCodecParameters& parameters, std::string_view bytes) {
  void* copy = allocated(av_mallocz(bytes.size() + AV_INPUT_BUFFER_PADDING_SIZE));
  bytes.copy(static_cast<char*>(copy), bytes.size());
  av_free(std::exchange(parameters.extradata, static_cast<std::uint8_t*>(copy)));
  parameters.extradata_size = static_cast<int>(bytes.size());
}

class PacketStore::File {
 public:
  File() {
    std::string path = std::filesystem::temp_directory_path() / "saccade-XXXXXX";
    descriptor_ = mkostemp(path.data(), O_CLOEXEC);
    if (descriptor_ < 0) {
      throw Error(system_message(errno));
    }
    unlink(path.c_str());
  }
  ~File() { close(descriptor_); }
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  bool full() const { return size_ >= file_bytes; }

  // Returns where the bytes lie.
  off_t append(const AVPacket& packet) {
    const ssize_t written = pwrite(descriptor_, packet.data, packet.size, size_);
    if (written != packet.size) {
      throw Error(system_message(written < 0 ? errno : ENOSPC));
    }
    return std::exchange(size_, size_ + written);
  }

  void read(off_t offset, AVPacket& packet) const {
    if (pread(descriptor_, packet.data, packet.size, offset) != packet.size) {
      throw Error("cannot read video back from a temporary file");
    }
  }

 private:
  int descriptor_;
  off_t size_ = 0;
};

class PacketStore::StoredPacket final : public Packet {
 public:
  StoredPacket(const AVPacket& packet, const std::shared_ptr<File>& file)
      : file_(file), offset_(file->append(packet)) {}

  AvPacket load() const override {
    AvPacket packet = make_packet();
    check_libav(av_new_packet(packet.get(), static_cast<int>(size)), "allocate a packet");
    file_->read(offset_, *packet);
    return packet;
  }

 private:
  std::shared_ptr<const File> file_;
  off_t offset_;
};

std::shared_ptr<Packet> PacketStore::keep(const AVPacket& packet) {
  std::shared_ptr<Packet> kept;
  if (*in_memory_ + packet.size > memory_) {
    kept = keep_on_disk(packet);
  }
  if (!kept) {
    kept = std::make_shared<HeldPacket>(packet, in_memory_);
  }
  kept->size = packet.size;
  return kept;
}

std::shared_ptr<Packet> PacketStore::keep_on_disk(const AVPacket& packet) {
  try {
    std::shared_ptr<File> file = file_.lock();
    if (!file || file->full()) {
      file = std::make_shared<File>();
      file_ = file;
    }
    return std::make_shared<StoredPacket>(packet, file);
  } catch (const std::runtime_error& error) {
    log::warning(
        "cannot write a temporary file: {}; video for clips stays in memory. Set TMPDIR to a "
        "folder with room",
        error.what());
    memory_ = std::numeric_limits<std::size_t>::max();
    return nullptr;
  }
}

}  // namespace saccade::video
