#pragma once

#include <functional>
#include <memory>
#include <new>
#include <string>
#include <string_view>

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libavutil/pixdesc.h>
}

// Owners of libav's handles, its errors and its log.
namespace saccade::video {

template <auto Free>
struct AvFreer {
  template <typename Handle>
  void operator()(Handle* handle) const {
    Free(&handle);
  }
};

using AvBuffer = std::unique_ptr<AVBufferRef, AvFreer<av_buffer_unref>>;
using AvCodecContext = std::unique_ptr<AVCodecContext, AvFreer<avcodec_free_context>>;
using AvFile = std::unique_ptr<AVIOContext, AvFreer<avio_closep>>;
using AvFrame = std::unique_ptr<AVFrame, AvFreer<av_frame_free>>;
using AvInput = std::unique_ptr<AVFormatContext, AvFreer<avformat_close_input>>;
using AvPacket = std::unique_ptr<AVPacket, AvFreer<av_packet_free>>;

template <typename Handle>
Handle* allocated(Handle* handle) {
  if (handle == nullptr) {
    throw std::bad_alloc();
  }
  return handle;
}

class AvOptions {
 public:
  AvOptions() = default;
  ~AvOptions() { av_dict_free(&entries_); }
  AvOptions(const AvOptions&) = delete;
  AvOptions& operator=(const AvOptions&) = delete;

  void set(const char* key, const char* value) { av_dict_set(&entries_, key, value, 0); }
  AVDictionary** address() { return &entries_; }

 private:
  AVDictionary* entries_ = nullptr;
};

AvFrame make_frame();
AvFrame make_frame(AVPixelFormat format, int width, int height);
AvPacket make_packet();

// The URL under which libav takes a path for a path, even if it holds a colon.
std::string file_url(const std::string& path);

std::string libav_message(int status);

// Throws Error, as "cannot <action>: <cause>", when the status is negative.
void check_libav(int status, std::string_view action);

// Sends libav's log to ours, at debug level. Call it before anything else in libav.
void route_libav_log();

// Collects the errors that libav logs on this thread, which say more than its statuses do.
class LoggedErrors {
 public:
  LoggedErrors();
  ~LoggedErrors();
  LoggedErrors(const LoggedErrors&) = delete;
  LoggedErrors& operator=(const LoggedErrors&) = delete;

  bool mention(std::string_view words) const;
  std::string first_or(std::string_view otherwise) const;

 private:
  std::string text_;
  std::string* outer_;
};

// Hears each line that libav is about to log on this thread, at any level, before it is formatted.
class LogWatch {
 public:
  using Handler = std::function<void(void* speaker, int level, std::string_view format)>;

  // The handler must not throw.
  explicit LogWatch(Handler handler);
  ~LogWatch();
  LogWatch(const LogWatch&) = delete;
  LogWatch& operator=(const LogWatch&) = delete;

 private:
  Handler handler_;
  const Handler* outer_;
};

}  // namespace saccade::video
