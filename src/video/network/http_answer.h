#pragma once

#include <chrono>
#include <memory>
#include <string>

#include "base/error.h"
#include "video/file/reader.h"
#include "video/network/http_body.h"

namespace saccade::video {

// What a source's connections so far have shown.
struct HttpHistory {
  bool was_live = false;
  bool kept_real_time = false;
  bool comes_in_bursts = false;
  bool broke_early = false;  // Before its pace could be judged.
};

// What an HTTP URL turned out to be, and the open connection to it.
struct HttpAnswer {
  enum class Kind {
    recording,
    live,
    for_libav,  // An HLS playlist, or a malformed answer. It has no body: libav asks again.
  };

  // What a live stream's end means, when it comes with no fault.
  enum class End { lost, done, done_unless_real_time };

  Kind kind = Kind::for_libav;
  End end = End::lost;
  std::shared_ptr<HttpBody> body;
  const AVInputFormat* format = nullptr;    // Of a live stream.
  std::chrono::duration<double> held_up{};  // While its pace was judged.
  HttpHistory history;
};

bool is_http_url(const std::string& url);
bool has_true_length(const HttpHeaders& headers);

// Both read as much of the body as it takes to tell, and throw CameraError.
HttpAnswer ask_http(const ReaderOptions& options, HttpHistory history = {});
HttpAnswer examine(const std::shared_ptr<HttpBody>& body, const ReaderOptions& options,
                   HttpHistory history = {});

// From open_reader(), for a URL that is named as a recording is. A Camera can take over the answer.
class LiveStream : public Error {
 public:
  explicit LiveStream(HttpAnswer answer)
      : Error("the server answers with a live stream, not with a recording"),
        answer_(std::make_shared<HttpAnswer>(std::move(answer))) {}

  const std::shared_ptr<HttpAnswer>& answer() const { return answer_; }

 private:
  std::shared_ptr<HttpAnswer> answer_;
};

}  // namespace saccade::video
