#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "server/http/descriptor.h"
#include "server/http/http.h"

namespace saccade::server {

struct ByteRange {
  std::uint64_t start = 0;
  std::uint64_t length = 0;  // 0 when no byte of it is in the file.
};

// Nothing for a Range header that is absent, malformed or for several parts: then all is sent.
std::optional<ByteRange> read_range(std::string_view header, std::uint64_t size);

// A Response on its way out, with its file open and the headers that every reply has.
class Reply {
 public:
  Reply(Response given, const Request& request);

  // Tells the stream's producer that nobody listens.
  ~Reply();

  // Of the body that is still to send, for any but a stream.
  std::uint64_t length() const { return response.body.size() + unread_.length; }

  bool has_more_blocks() const { return unread_.length > 0; }

  // Puts the file's next part in the body, which stays empty if it cannot be read.
  void read_block();

  Response response;

 private:
  void open_file(const Request& request);
  void add_default(const std::string& name, std::string value);

  Descriptor file_;
  ByteRange unread_;
};

}  // namespace saccade::server
