#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "video/libav/custom_io.h"
#include "video/network/http_client.h"

namespace saccade::video {

// The body behind an HTTP URL, for libav to read. Its beginning is kept, so that it can be looked
// at and then read from the start on the same connection.
class HttpBody {
 public:
  // While fewer bytes than this have come, all are kept.
  static constexpr std::int64_t most_kept = std::int64_t{32} << 20;

  // Both request it, and throw CameraError.
  HttpBody(const std::string& url, const CameraOptions& options, std::function<bool()> interrupted);
  void renew();

  NetworkAccess& access() { return access_; }
  const HttpHeaders& headers() const { return headers_; }

  // Fewer bytes at the end, or after a fault. They are valid until the next call.
  std::string_view peek(std::int64_t at, std::int64_t count);

  // Reads from the first byte. One at a time, and the body must outlive it.
  CustomIo open();

  // From now on it has a size, it can be read in any order, and a broken connection is made again.
  void treat_as_file(bool goes_back);

  // From now on it is read once more from the first byte, and nothing further is kept.
  void treat_as_stream() { keeps_ = false; }

  std::int64_t received() const { return start_ + std::ssize(bytes_); }

  // It has ended with no fault.
  bool has_ended() const { return has_ended_; }

  // What cut it short, once a reader has come that far.
  const std::optional<CameraError>& fault() const { return fault_; }

 private:
  int read(std::uint8_t* bytes, int size) noexcept;
  std::int64_t seek(std::int64_t offset, int whence) noexcept;
  bool fetch();
  void receive();
  void recover(CameraError error);
  void request_again(std::int64_t from);

  NetworkAccess access_;
  HttpClient client_{access_};
  HttpHeaders headers_;
  std::string bytes_;
  std::string opening_;        // The first few, by which another answer is known to be the same.
  std::int64_t start_ = 0;     // Where `bytes_` lie in the body.
  std::int64_t position_ = 0;  // The reader's.
  std::int64_t broke_at_ = -1;
  bool keeps_ = true;
  bool is_file_ = false;
  bool has_ended_ = false;
  std::optional<CameraError> fault_;
};

}  // namespace saccade::video
