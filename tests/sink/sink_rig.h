#pragma once

#include <chrono>
#include <fstream>
#include <functional>
#include <iterator>
#include <memory>
#include <string>
#include <vector>

#include "base/threads/wait_for.h"
#include "sink/factory.h"

namespace saccade::sink::rig {

inline RunInfo run_info() {
  return {"run-1", "blob", "abc", {"person"}};
}

inline std::shared_ptr<const Source> source(std::size_t id, std::string name, bool camera = false) {
  return std::make_shared<Source>(Source{
      .id = id, .name = std::move(name), .when_full = camera ? WhenFull::drop : WhenFull::wait});
}

inline FrameResult frame(const std::shared_ptr<const Source>& from, std::int64_t index,
                         int detections = 1) {
  FrameResult result{.source = from};
  result.frame.index = index;
  result.frame.time = from->when_full == WhenFull::drop ? std::optional(WallTime{}) : std::nullopt;
  result.objects.assign(detections, {{{1, 2, 3, 4}, 0.5F, 0}});
  return result;
}

// Its event's id is its index.
inline FrameResult frame_with_event(const std::shared_ptr<const Source>& from, std::int64_t index) {
  FrameResult result = frame(from, index);
  result.events.push_back({.id = std::to_string(index)});
  return result;
}

inline SinkOptions file_at(const std::filesystem::path& path) {
  return {.type = "file", .path = path};
}

inline std::string content_of(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

inline std::int64_t count_of(std::string_view part, std::string_view text) {
  std::int64_t count = 0;
  for (std::size_t at = text.find(part); at != text.npos; at = text.find(part, at + 1)) {
    ++count;
  }
  return count;
}

inline bool eventually(const std::function<bool()>& condition) {
  return wait_for(std::chrono::seconds(60), condition);
}

}  // namespace saccade::sink::rig
