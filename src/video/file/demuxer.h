#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "video/file/hole_watch.h"
#include "video/file/pipe_input.h"
#include "video/libav/libav.h"
#include "video/libav/video_stream.h"

namespace saccade::video {

class HttpBody;

// The packets of one file's video. The file may be the body behind an HTTP URL.
class Demuxer {
 public:
  // Throws Error with the cause when the file has no video to give.
  Demuxer(std::string path, std::function<bool()> interrupted,
          std::shared_ptr<HttpBody> body = nullptr);
  Demuxer(const Demuxer&) = delete;
  Demuxer& operator=(const Demuxer&) = delete;

  const VideoStream& stream() const { return stream_; }

  // It is whole already, so reading ahead waits for nobody.
  bool is_complete() const { return size_ > 0; }

  struct Skip {
    std::int64_t first_stamp = 0;  // Of the file's first frame.
    std::int64_t frames = 0;
  };

  // Before the first read: goes to a keyframe at most that long after the first frame. Nothing,
  // and it stays at the start, unless the file's index tells how many frames that leaves out.
  std::optional<Skip> skip_to(double seconds);

  // Null at the end. The packet is valid until the next call.
  AVPacket* read();

  // After the end: throws Error or DamagedFile, with the cause, if it came early.
  void check_end() const;

  // Throws Error or DamagedFile with that cause, or a likelier one when the file is plain text.
  [[noreturn]] void refuse(const std::string& cause, bool damaged = false) const;

  bool met_damage() const { return met_damage_; }

  // Safe on any thread.
  std::optional<double> progress() const;

 private:
  void open_file(const AVIOInterruptCB& interrupt);
  void open_container();
  LogWatch watch_for_damage();
  void choose_stream();
  void measure_sparse_rate();
  bool read_ahead_to(std::size_t index);
  void seek(std::int64_t stamp);
  AVPacket* read_from_file();
  void note_corruption();
  bool truncated() const;

  std::string path_;
  std::function<bool()> interrupted_;
  std::int64_t size_ = 0;           // 0 when unknown, as for a pipe.
  std::shared_ptr<HttpBody> body_;  // Null for a local file.
  CustomIo body_bytes_;
  AvFile opened_file_;
  std::optional<PipeInput> pipe_;
  AVIOContext* file_ = nullptr;  // Belongs to one of those three.
  const AVInputFormat* format_ = nullptr;
  AvInput input_;
  AvPacket packet_ = make_packet();
  std::deque<AvPacket> read_ahead_;
  VideoStream stream_;
  HoleWatch holes_;
  int stream_index_ = 0;
  int end_status_ = AVERROR_EOF;
  bool is_sparse_ = false;  // Many of its packets have no stamp.
  bool has_ended_ = false;
  bool met_damage_ = false;
  int packets_until_damage_ = 0;
  bool last_packet_short_ = false;
  std::atomic<std::int64_t> position_ = 0;
};

}  // namespace saccade::video
