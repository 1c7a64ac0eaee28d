#include "video/network/network_faults.h"

#include <fmt/core.h>

#include <fstream>

namespace saccade::video {

CameraError unknown_host() {
  return {CameraFault::unreachable, "cannot look up the host's name; check the URL"};
}

CameraError cannot_connect(std::string_view cause) {
  return {CameraFault::unreachable,
          fmt::format("cannot connect: {}; check the host and the port", cause)};
}

CameraError untrusted_certificate(std::string_view cause) {
  return {CameraFault::unreachable,
          fmt::format("the server's certificate is not trusted ({}); name its authority in "
                      "ca_file, or set tls_verify: false",
                      cause)};
}

CameraError no_answer(const CameraOptions& options) {
  return {CameraFault::unreachable,
          fmt::format("no answer within {} s (open_timeout); check the host and the port",
                      options.open_timeout)};
}

CameraError login_refused(bool has_credentials) {
  return {CameraFault::unauthorized,
          has_credentials
              ? "the server refused the username or password; check them, and the user's rights"
              : "the server refused access; set username and password"};
}

CameraError no_such_stream() {
  return {CameraFault::not_found, "the server has no stream at this path; check the URL"};
}

CameraError stalled(const CameraOptions& options, std::string_view advice) {
  return {CameraFault::no_video,
          fmt::format("no video has arrived for {} s (stall_timeout){}{}", options.stall_timeout,
                      advice.empty() ? "" : "; ", advice)};
}

CameraError not_video() {
  return {CameraFault::no_video,
          "the server's answer is not video in any known format; check the URL's path"};
}

CameraError forbidden_target() {
  return {CameraFault::no_video,
          "the server leads to a protocol or a format that a network source may not use"};
}

CameraError connection_closed() {
  return {CameraFault::unreachable, "the server closed the connection"};
}

CameraError connection_failed(std::string_view cause) {
  return {CameraFault::unreachable, fmt::format("the connection failed: {}", cause)};
}

void check_ca_file(const CameraOptions& options) {
  if (options.tls_verify && !options.ca_file.empty() && !std::ifstream(options.ca_file)) {
    throw CameraError(CameraFault::unreachable, "cannot read ca_file " + options.ca_file.string());
  }
}

}  // namespace saccade::video
