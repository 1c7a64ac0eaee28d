#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "result/bgra_view.h"
#include "result/frame.h"

namespace saccade::video {

class CardShrinker;
class Renderer;

// Upright, with square pixels of four bytes: blue, green, red and one unused. Rows are not padded.
struct Image {
  int width = 0;
  int height = 0;
  std::vector<std::uint8_t> pixels;

  BgraView view() { return {pixels.data(), width, height, pixels.size() / height}; }
};

// Makes small pictures of frames from any sources. One thread at a time may use it.
class Snapshotter {
 public:
  Snapshotter();
  ~Snapshotter();
  Snapshotter(const Snapshotter&) = delete;
  Snapshotter& operator=(const Snapshotter&) = delete;

  // The frame as displayed, scaled down if it is longer than `longest_side`. A frame in device
  // memory is scaled on the GPU with the index `device`, and only the result crosses the bus. The
  // frame is not needed afterwards. Throws Error.
  Image take(const Frame& frame, int longest_side, std::optional<int> device);

 private:
  std::unique_ptr<Renderer> renderer_;
  std::map<int, std::unique_ptr<CardShrinker>> cards_;
};

// The bytes of a JPEG file. Safe on any thread. Throws Error.
std::string encode_jpeg(const Image& image, int quality = 85);

}  // namespace saccade::video
