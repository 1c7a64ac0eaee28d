#include <fmt/core.h>

#include "base/error.h"
#include "config/sections.h"

namespace saccade::config {
namespace {

using pipeline::SourceOptions;
using video::CameraOptions;

// Empty text removes a default. No message shows the value, nor a part of it.
std::string credential(const Value& value) {
  if (!value.is_scalar()) {
    value.refuse("expected text; put it in quotes if it starts with [ or {");
  }
  const std::string& written = value.node().text;
  if (written.empty()) {
    return "";
  }
  try {
    return value.text();
  } catch (const UsageError&) {
    constexpr std::string_view letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    if (written.starts_with("${") && written.ends_with('}') &&
        written.find_first_not_of(letters, 2) == written.size() - 1) {
      value.refuse(fmt::format("the environment variable {} is not set, or is empty",
                               written.substr(2, written.size() - 3)));
    }
    value.refuse(written.find('\0') != std::string::npos
                     ? "it cannot hold a NUL character"
                     : "a ${ in it names no environment variable that is set; write $${ for the "
                       "characters themselves");
  }
}

template <double CameraOptions::* Member>
void read_timeout(const Value& value, SourceOptions& options) {
  options.camera.*Member = value.number(0.1, 3600, "seconds from 0.1 to 3600");
}

double backoff(const Value& value) {
  return value.number(0.001, 3600, "seconds from 0.001 to 3600");
}

// A limit that is not set beside it makes way.
void read_reconnect_min(const Value& value, SourceOptions& options) {
  options.camera.reconnect_min = backoff(value);
  options.camera.reconnect_max =
      std::max(options.camera.reconnect_max, options.camera.reconnect_min);
}

void read_reconnect_max(const Value& value, SourceOptions& options) {
  options.camera.reconnect_max = backoff(value);
  if (options.camera.reconnect_max < options.camera.reconnect_min) {
    value.mismatch(
        fmt::format("at least reconnect_min, which is {}", options.camera.reconnect_min));
  }
}

void read_transport(const Value& value, SourceOptions& options) {
  using video::Transport;
  options.camera.transport =
      value.choice<Transport>({{"tcp", Transport::tcp}, {"udp", Transport::udp}});
}

template <auto Member>
void read_flag(const Value& value, SourceOptions& options) {
  options.camera.*Member = value.boolean();
}

}  // namespace

Fields<SourceOptions> camera_fields() {
  return {
      {"username",
       [](const Value& in, SourceOptions& out) { out.camera.username = credential(in); }},
      {"password",
       [](const Value& in, SourceOptions& out) { out.camera.password = Secret(credential(in)); }},
      {"transport", read_transport},
      {"open_timeout", read_timeout<&CameraOptions::open_timeout>},
      {"probe_timeout", read_timeout<&CameraOptions::probe_timeout>},
      {"stall_timeout", read_timeout<&CameraOptions::stall_timeout>},
      {"reconnect_min", read_reconnect_min},
      {"reconnect_max", read_reconnect_max},
      {"tls_verify", read_flag<&CameraOptions::tls_verify>},
      {"ca_file", [](const Value& in, SourceOptions& out) { out.camera.ca_file = in.file_path(); }},
      {"keyframes_only", read_flag<&CameraOptions::keyframes_only>},
      {"sleep", read_flag<&CameraOptions::sleep>},
      {"loop", read_flag<&CameraOptions::loop>},
      {"realtime", read_flag<&CameraOptions::realtime>},
  };
}

}  // namespace saccade::config
