#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "video/libav/libav.h"

namespace saccade::video {

// A pipe or a terminal, for libav to read. Its own file protocol waits in open and read without
// asking the interrupt callback.
class PipeInput {
 public:
  // Does not wait for a writer. Throws Error.
  PipeInput(const std::string& path, AVIOInterruptCB interrupt);
  ~PipeInput();
  PipeInput(const PipeInput&) = delete;
  PipeInput& operator=(const PipeInput&) = delete;

  AVIOContext* context() const { return context_.get(); }

 private:
  int read(std::uint8_t* bytes, int size) noexcept;

  AVIOInterruptCB interrupt_;
  std::unique_ptr<AVIOContext, void (*)(AVIOContext*)> context_;
  int descriptor_ = -1;
  bool met_writer_ = false;
};

}  // namespace saccade::video
