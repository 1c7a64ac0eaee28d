#pragma once

#include <boost/asio/io_context.hpp>
#include <exception>
#include <functional>
#include <memory>

#include "video/rtsp/rtsp_connection.h"

// The few threads that serve all RTSP cameras. They start with the first, and last to the end.
namespace saccade::video {

// Each in turn. One thread runs it, and nothing on that thread may block.
boost::asio::io_context& next_rtsp_context();

// Gets one or the other.
using Dialled = std::function<void(std::shared_ptr<RtspConnection>, std::exception_ptr)>;

// Connects on a thread of its own, since a handshake takes long enough to delay others' frames.
// `done` is called there, unless `wanted` has expired.
void dial(StreamUrl url, CameraOptions options, std::weak_ptr<void> wanted, Dialled done);

}  // namespace saccade::video
