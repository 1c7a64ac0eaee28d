// Any body is either refused with a message, or gives a source that the config allows and that
// survives being stored. What follows a form feed is a PUT and a PATCH of that source.

#include <cstdint>
#include <cstdlib>

#include "base/error.h"
#include "base/text.h"
#include "server/api/json_tree.h"
#include "server/api/source_body.h"

namespace saccade::server {
namespace {

void require(bool holds) {
  if (!holds) {
    std::abort();
  }
}

// Gives whether the source is taken.
bool offer(const config::Node& settings) {
  static const config::Config config;
  pipeline::SourceOptions source;
  try {
    source = read_settings(settings, config);
  } catch (const Error&) {
    return false;
  }
  const std::string url = lower_case(source.url);
  require(url.starts_with("rtsp://") || url.starts_with("rtsps://"));
  std::string stored;
  append_json(stored, settings);
  require(read_settings(parse_settings(stored), config) == source);
  std::string shown;
  append_json(shown, public_settings(settings));
  require(find_member(parse_settings(shown), "password") == nullptr);
  return true;
}

}  // namespace
}  // namespace saccade::server

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace saccade;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  const std::size_t end = text.find('\f');
  config::Node first;
  config::Node change;
  try {
    first = server::parse_settings(text.substr(0, end));
    change = server::parse_settings(end == text.npos ? "{}" : text.substr(end + 1));
  } catch (const Error&) {
    return 0;
  }
  if (server::offer(first)) {
    server::offer(server::replaced_settings(first, change));
    server::offer(server::patched_settings(first, change));
  }
  return 0;
}
