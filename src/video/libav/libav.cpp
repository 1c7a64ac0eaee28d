#include "video/libav/libav.h"

#include <array>
#include <cstdarg>
#include <cstdio>
#include <mutex>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/secrets/secrets.h"
#include "base/text.h"

namespace saccade::video {
namespace {

constexpr std::size_t most_collected_bytes = 4096;

thread_local std::string* collected_errors = nullptr;
thread_local const LogWatch::Handler* watcher = nullptr;

const char* speaker(void* object) {
  const AVClass* type = object == nullptr ? nullptr : *static_cast<const AVClass**>(object);
  return type == nullptr || type->item_name == nullptr ? "core" : type->item_name(object);
}

void on_log(void* object, int tinted_level, const char* format, va_list arguments) noexcept {
  const int level = tinted_level & 0xff;
  if (watcher != nullptr) {
    (*watcher)(object, level, format);
  }
  const bool collect = level <= AV_LOG_ERROR && collected_errors != nullptr &&
                       collected_errors->size() < most_collected_bytes;
  const bool print = level <= AV_LOG_VERBOSE && log::enabled(log::Level::debug);
  if (!collect && !print) {
    return;
  }
  std::array<char, 1024> text{};
  // A line that is cut short could end in half a secret, which nothing would recognise.
  const bool whole = std::vsnprintf(text.data(), text.size(), format, arguments) < std::ssize(text);
  try {
    const std::string_view said = whole ? text.data() : format;
    if (collect) {
      *collected_errors += said;
    }
    if (const std::string_view line = trim(said); print && !line.empty()) {
      log::debug("libav {}: {}", speaker(object), redact(line));
    }
  } catch (const std::exception&) {
    return;  // A lost line is better than unwinding through C.
  }
}

}  // namespace

AvFrame make_frame() {
  return AvFrame(allocated(av_frame_alloc()));
}

AvFrame make_frame(AVPixelFormat format, int width, int height) {
  AvFrame frame = make_frame();
  frame->format = format;
  frame->width = width;
  frame->height = height;
  check_libav(av_frame_get_buffer(frame.get(), 64), "allocate a picture");
  return frame;
}

AvPacket make_packet() {
  return AvPacket(allocated(av_packet_alloc()));
}

std::string file_url(const std::string& path) {
  return "file:" + path;
}

std::string libav_message(int status) {
  std::array<char, AV_ERROR_MAX_STRING_SIZE> text{};
  av_strerror(status, text.data(), text.size());
  return text.data();
}

void check_libav(int status, std::string_view action) {
  if (status < 0) {
    throw Error(fmt::format("cannot {}: {}", action, libav_message(status)));
  }
}

void route_libav_log() {
  static std::once_flag once;
  std::call_once(once, [] { av_log_set_callback(on_log); });
}

LoggedErrors::LoggedErrors() : outer_(std::exchange(collected_errors, &text_)) {}

LoggedErrors::~LoggedErrors() {
  collected_errors = outer_;
}

bool LoggedErrors::mention(std::string_view words) const {
  return text_.find(words) != std::string::npos;
}

std::string LoggedErrors::first_or(std::string_view otherwise) const {
  const std::string_view first = trim(std::string_view(text_).substr(0, text_.find('\n')));
  return std::string(first.empty() ? otherwise : first);
}

LogWatch::LogWatch(Handler handler)
    : handler_(std::move(handler)), outer_(std::exchange(watcher, &handler_)) {}

LogWatch::~LogWatch() {
  watcher = outer_;
}

}  // namespace saccade::video
