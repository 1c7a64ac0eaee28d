#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/timing/recorder.h"
#include "gpu/transfer.h"
#include "result/bgra_view.h"
#include "result/frame.h"

namespace saccade::video {

// A video has one of these as the minor version in its first box, which players pass over and which
// is written anew by whatever edits the video. It is there from the start, so a kill leaves it too.
constexpr std::string_view mark_of_files = "SacF";
constexpr std::string_view mark_of_daemon = "SacD";

struct AnnotatorOptions {
  std::filesystem::path path;
  double frame_rate = 0;          // A hint for the encoder, or 0. Each frame keeps its own time.
  std::optional<int> device;      // The GPU where frames in device memory lie.
  gpu::TransferOptions transfer;  // How those come back.
  std::shared_ptr<Recorder> recorder;  // Gets the fetching, drawing and encoding, unless null.
  bool daemon = false;  // It is written in fragments, and plays however the process ends.
  int cores = 1;  // This video's share. A daemon's holds no frame back, and so cannot use more.
};

// Writes one source's frames, with drawings on them, as an H.264 MP4 that a browser plays.
// Every fault is an Error that names the file. One thread at a time may use it.
class Annotator {
 public:
  virtual ~Annotator() = default;

  // Draws on an image of the whole frame, which may have another size.
  using Overlay = std::function<void(const BgraView&)>;

  // With several cores, the overlay runs on another thread, perhaps after this has returned, and a
  // fault comes from a later call.
  virtual void write(const Frame& frame, Overlay overlay) = 0;

  // Drains the encoder and closes the file. The destructor tries the same but cannot report.
  virtual void finish() = 0;
};

// The file is made with the first frame, whose size it keeps.
std::unique_ptr<Annotator> make_annotator(AnnotatorOptions options);

// Why this libav cannot encode H.264, or nothing when it can.
std::optional<std::string> annotation_problem();

}  // namespace saccade::video
