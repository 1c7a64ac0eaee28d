#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "video/network/network_access.h"

namespace saccade::video {

struct HttpHeaders {
  std::optional<std::int64_t> length;  // Of the whole resource, though a part was asked for.
  bool is_partial = false;             // The server heeded the range.
  bool is_chunked = false;
  bool is_attachment = false;
  std::string type;  // In lower case, with no parameters.
  std::string etag;
};

// The answer breaks HTTP's rules, as that of some old cameras does. libav is more forgiving.
class MalformedAnswer : public CameraError {
 public:
  using CameraError::CameraError;
};

// Requests one URL through libcurl, which unlike libav tells how a body is framed and how it ended.
// It reads only while it is called, within the access's deadlines. Every fault is a CameraError.
class HttpClient {
 public:
  explicit HttpClient(NetworkAccess& access);
  ~HttpClient();

  // Abandons any earlier answer. Returns once the body has begun.
  HttpHeaders get(std::int64_t from);

  // Waits for more of the body, and appends it. False when it has ended as its framing says.
  bool receive(std::string& bytes);

 private:
  class State;

  std::unique_ptr<State> state_;
};

}  // namespace saccade::video
