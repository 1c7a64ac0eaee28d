#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "video/libav/custom_io.h"

namespace saccade::video {

// A pipe, a socket or a terminal, for libav to read. Its own file protocol waits in open and read
// without asking the interrupt callback.
class PipeInput {
 public:
  // Does not wait for a writer. Throws Error.
  PipeInput(const std::string& path, AVIOInterruptCB interrupt);
  ~PipeInput();
  PipeInput(const PipeInput&) = delete;
  PipeInput& operator=(const PipeInput&) = delete;

  AVIOContext* context() const { return context_.get(); }

  // Why the stream cannot be read, where libav would give a misleading cause. Otherwise null.
  const char* fault() const { return fault_; }

 private:
  int read(std::uint8_t* bytes, int size) noexcept;
  void follow_boxes(std::string_view bytes) noexcept;

  AVIOInterruptCB interrupt_;
  CustomIo context_;
  int descriptor_ = -1;
  const char* fault_ = nullptr;
  std::uint64_t position_ = 0;
  // Where an MP4's next top-level box starts. Nothing after its index, or in another format.
  std::optional<std::uint64_t> next_box_ = 0;
  std::array<char, 8> box_header_{};
};

}  // namespace saccade::video
