#include "server/http/reply.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <charconv>

#include "base/text.h"

namespace saccade::server {
namespace {

std::optional<std::uint64_t> read_offset(std::string_view text) {
  const char* end = text.data() + text.size();
  std::uint64_t value = 0;
  const auto [stop, fault] = std::from_chars(text.data(), end, value);
  return fault == std::errc() && stop == end ? std::optional(value) : std::nullopt;
}

}  // namespace

std::optional<ByteRange> read_range(std::string_view header, std::uint64_t size) {
  constexpr std::string_view unit = "bytes=";
  const std::size_t dash = header.find('-');
  if (!header.starts_with(unit) || dash == header.npos) {
    return std::nullopt;
  }
  const std::optional first = read_offset(header.substr(unit.size(), dash - unit.size()));
  const std::optional last = read_offset(header.substr(dash + 1));
  if (dash == unit.size() && last) {
    return ByteRange{size - std::min(*last, size), std::min(*last, size)};
  }
  if (!first || (last ? *last < *first : !header.ends_with('-') || dash + 1 != header.size())) {
    return std::nullopt;
  }
  if (*first >= size) {
    return ByteRange{};
  }
  return ByteRange{*first, std::min(last.value_or(size), size - 1) - *first + 1};
}

Reply::Reply(Response given, const Request& request) : response(std::move(given)) {
  if (!response.file.empty()) {
    open_file(request);
  }
  if (!response.content_type.empty()) {
    add_default("Content-Type", response.content_type);
  }
  if (response.status == 401) {
    add_default("WWW-Authenticate", "Bearer");
  } else if (response.status == 503) {
    add_default("Retry-After", "1");
  }
  if (response.stream) {
    add_default("X-Accel-Buffering", "no");  // Or nginx holds the stream back.
  }
  add_default("Cache-Control", "no-store");
  add_default("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'");
  add_default("Cross-Origin-Resource-Policy", "same-origin");
  add_default("Referrer-Policy", "same-origin");
  add_default("X-Content-Type-Options", "nosniff");
  add_default("X-Frame-Options", "DENY");
}

Reply::~Reply() {
  if (response.stream) {
    response.stream->disconnect();
  }
}

void Reply::read_block() {
  constexpr std::uint64_t block_size = 256'000;
  std::string& block = response.body;
  block.resize(std::min(unread_.length, block_size));
  const ssize_t count =
      pread(file_.get(), block.data(), block.size(), static_cast<off_t>(unread_.start));
  block.resize(std::max<ssize_t>(count, 0));
  unread_.start += block.size();
  unread_.length -= block.size();
}

void Reply::open_file(const Request& request) {
  // Without O_NONBLOCK, a pipe in the file's place would hold the thread for ever.
  file_ = Descriptor(open(response.file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat facts{};
  if (!file_ || fstat(file_.get(), &facts) != 0 || !S_ISREG(facts.st_mode)) {
    response = error_response(404, "there is no such file");
    return;
  }
  const auto size = static_cast<std::uint64_t>(facts.st_size);
  const std::optional<ByteRange> range =
      request.header("if-range").empty() ? read_range(request.header("range"), size) : std::nullopt;
  response.body.clear();
  unread_ = range.value_or(ByteRange{0, size});
  if (range && range->length == 0) {
    response = error_response(416, fmt::format("the file has {} bytes", size));
    add_default("Content-Range", fmt::format("bytes */{}", size));
  } else if (range) {
    response.status = 206;
    add_default("Content-Range", fmt::format("bytes {}-{}/{}", range->start,
                                             range->start + range->length - 1, size));
  }
  add_default("Accept-Ranges", "bytes");
}

void Reply::add_default(const std::string& name, std::string value) {
  const std::string lowered = lower_case(name);
  if (std::ranges::none_of(response.headers, [&](const auto& header) {
        return lower_case(header.first) == lowered;
      })) {
    response.headers.emplace_back(name, std::move(value));
  }
}

}  // namespace saccade::server
