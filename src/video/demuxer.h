#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "video/libav.h"
#include "video/pipe_input.h"
#include "video/video_stream.h"

namespace saccade::video {

// The packets of one file's video.
class Demuxer {
 public:
  // Throws Error with the cause when the file has no video to give.
  Demuxer(std::string path, std::function<bool()> interrupted);
  Demuxer(const Demuxer&) = delete;
  Demuxer& operator=(const Demuxer&) = delete;

  const VideoStream& stream() const { return stream_; }

  // Null at the end. The packet is valid until the next call.
  AVPacket* read();

  // After the end: why it came early, or nothing.
  std::optional<std::string> fault() const;

  // Throws Error with that cause, or with a likelier one when the file is plain text.
  [[noreturn]] void refuse(const std::string& cause) const;

  bool met_damage() const { return met_damage_; }

  // Safe on any thread.
  std::optional<double> progress() const;

 private:
  void open_file(const AVIOInterruptCB& interrupt);
  void open_container();
  void choose_stream();
  void note_corruption();
  bool truncated() const;

  std::string path_;
  std::function<bool()> interrupted_;
  std::int64_t size_;  // 0 for a pipe.
  AvFile disk_file_;
  std::optional<PipeInput> pipe_;
  AVIOContext* file_ = nullptr;  // Belongs to one of those two.
  const AVInputFormat* format_ = nullptr;
  AvInput input_;
  AvPacket packet_ = make_packet();
  VideoStream stream_;
  int stream_index_ = 0;
  int end_status_ = AVERROR_EOF;
  bool met_damage_ = false;
  int packets_until_damage_ = 0;
  bool last_packet_short_ = false;
  std::atomic<std::int64_t> position_ = 0;
};

}  // namespace saccade::video
