#include "pipeline/route.h"

#include "video/packet_feed.h"

namespace saccade::pipeline {

sink::Source Route::describe() const {
  const SourceOptions& options = run->options();
  const bool with_packets = run->is_camera() || delivery.needs_packets();
  return {.id = run->id(),
          .name = options.name,
          .tags = options.tags,
          .live = run->is_camera(),
          .rules = options.rules,
          .device = station->decoding().device,
          .packets = with_packets ? std::make_shared<video::PacketFeed>() : nullptr};
}

video::ReaderOptions Route::reader_options(const sink::Source& source) const {
  const SourceOptions& options = run->options();
  return {.name = options.name,
          .url = options.url,
          .fps = options.fps,
          .interrupted = [watched = run] { return watched->halted(); },
          .camera = options.camera,
          .packets = source.packets};
}

void DecodeCounts::add(SourceRun& run, const Frame& frame) {
  const bool on_nvdec = frame.buffer->memory == Memory::device;
  ++(on_nvdec ? on_gpu : on_cpu);
  run.count_decoded(on_nvdec);
}

}  // namespace saccade::pipeline
