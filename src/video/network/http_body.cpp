#include "video/network/http_body.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <utility>

#include "video/network/network_faults.h"

namespace saccade::video {
namespace {

constexpr std::size_t opening_bytes = 1 << 14;

// Reading through this much costs about what another request does.
constexpr std::int64_t longest_skip = 1 << 18;

constexpr std::array<double, 3> seconds_before_attempts{0, 1, 3};

CameraError changed() {
  return {CameraFault::no_video, "the recording changed on the server while it was being read"};
}

}  // namespace

HttpBody::HttpBody(const std::string& url, const CameraOptions& options,
                   std::function<bool()> interrupted)
    : access_(url, options, std::move(interrupted)) {
  renew();
}

void HttpBody::renew() {
  bytes_.clear();
  opening_.clear();
  start_ = position_ = 0;
  broke_at_ = -1;
  keeps_ = true;
  is_file_ = has_ended_ = false;
  fault_.reset();
  access_.await_answer();
  headers_ = client_.get(0);
}

std::string_view HttpBody::peek(std::int64_t at, std::int64_t count) {
  while (at + count < most_kept && received() < at + count && fetch()) {
  }
  return start_ == 0 && at <= received() ? std::string_view(bytes_).substr(at, count) : "";
}

CustomIo HttpBody::open() {
  position_ = 0;
  CustomIo context = make_custom_io(
      this,
      [](void* self, std::uint8_t* bytes, int size) {
        return static_cast<HttpBody*>(self)->read(bytes, size);
      },
      [](void* self, std::int64_t offset, int whence) {
        return static_cast<HttpBody*>(self)->seek(offset, whence);
      });
  // Without ranges, libav then goes back only where it has no other way.
  context->seekable = is_file_ && headers_.is_partial ? AVIO_SEEKABLE_NORMAL : 0;
  return context;
}

void HttpBody::treat_as_file(bool goes_back) {
  is_file_ = true;
  keeps_ = goes_back && !headers_.is_partial;
  // A connection that broke while its beginning was looked at gets another chance.
  if (headers_.length) {
    broke_at_ = -1;
    fault_.reset();
  } else if (has_ended_) {
    headers_.length = received();
  }
}

int HttpBody::read(std::uint8_t* bytes, int size) noexcept try {
  if (is_file_ && headers_.length && position_ >= *headers_.length) {
    return AVERROR_EOF;
  }
  if (position_ < start_ ||
      (is_file_ && headers_.is_partial && position_ > received() + longest_skip)) {
    request_again(position_);
  }
  while (position_ >= received()) {
    if (!fetch()) {
      return fault_ ? AVERROR(EIO) : AVERROR_EOF;
    }
  }
  const std::int64_t count = std::min<std::int64_t>(size, received() - position_);
  std::memcpy(bytes, bytes_.data() + (position_ - start_), count);
  position_ += count;
  return static_cast<int>(count);
} catch (const CameraError& error) {
  fault_ = error;
  return AVERROR(EIO);
} catch (...) {
  return AVERROR(ENOMEM);
}

std::int64_t HttpBody::seek(std::int64_t offset, int whence) noexcept {
  if (whence == AVSEEK_SIZE) {
    return is_file_ ? headers_.length.value_or(AVERROR(ENOSYS)) : AVERROR(ENOSYS);
  }
  if (whence != SEEK_SET || offset < 0 || offset > std::numeric_limits<std::int64_t>::max() / 2 ||
      (!is_file_ && offset < start_)) {
    return AVERROR(ENOSYS);
  }
  return position_ = offset;
}

// False when nothing more will come.
bool HttpBody::fetch() {
  if (has_ended_ || fault_) {
    return false;
  }
  if (!keeps_ || received() >= most_kept) {
    start_ = received();
    bytes_.clear();
  }
  try {
    receive();
  } catch (const CameraError& error) {
    recover(error);
  }
  // Reaching a late index without ranges may take longer than any one deadline.
  if (is_file_ && position_ > received()) {
    access_.await_video();
  }
  return true;
}

void HttpBody::receive() {
  const bool goes_on = client_.receive(bytes_);
  // A server may give less than the range that was asked for.
  if (!goes_on && received() < headers_.length.value_or(0)) {
    throw connection_closed();
  }
  has_ended_ = !goes_on;
  if (std::cmp_less_equal(start_, opening_.size()) && std::cmp_less(opening_.size(), received())) {
    opening_.append(bytes_, opening_.size() - start_, opening_bytes - opening_.size());
  }
}

// A server may hang up on a reader that waits for a slow model. A picture may be another by now.
void HttpBody::recover(CameraError error) {
  const std::int64_t from = received();
  const std::int64_t before = std::exchange(broke_at_, from);
  const bool has_gained = headers_.is_partial ? from != before : from > before;
  const bool can_resume =
      is_file_ && headers_.length && !headers_.type.starts_with("image/") && has_gained;
  for (const double seconds : seconds_before_attempts) {
    if (!can_resume || error.fault() != CameraFault::unreachable || !access_.pause(seconds)) {
      break;
    }
    try {
      request_again(from);
      return;
    } catch (const CameraError& next) {
      error = next;
    }
  }
  fault_ = error;
}

// A server that knows no ranges starts again from the first byte, and the reader passes over those.
void HttpBody::request_again(std::int64_t from) {
  const HttpHeaders again = client_.get(headers_.is_partial ? from : 0);
  std::string bytes;
  while (!again.is_partial && bytes.size() < opening_.size() && client_.receive(bytes)) {
  }
  const bool is_other_length = again.length && headers_.length && again.length != headers_.length;
  if (is_other_length ||
      (again.is_partial ? again.etag != headers_.etag : !bytes.starts_with(opening_))) {
    throw changed();
  }
  start_ = again.is_partial && headers_.is_partial ? from : 0;
  bytes_ = std::move(bytes);
  has_ended_ = false;
  fault_.reset();
}

}  // namespace saccade::video
