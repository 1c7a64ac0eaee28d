#include "pipeline/sources/destination.h"

#include "pipeline/sources/recording.h"
#include "sink/evidence/evidence.h"
#include "video/packets/packet_feed.h"

namespace saccade::pipeline {
namespace {

std::shared_ptr<video::PacketFeed> make_feed(const SourceRun& run, bool sink_needs_packets) {
  if (run.is_camera()) {
    return std::make_shared<video::PacketFeed>();
  }
  if (sink_needs_packets && sink::evidence_wanted(run.options().rules).clip) {
    return std::make_shared<video::PacketFeed>(video::PacketFeed::Recording{});
  }
  return nullptr;
}

}  // namespace

result::Source Destination::describe() const {
  const SourceOptions& options = run->options();
  return {.id = run->id(),
          .name = options.name,
          .tags = options.tags,
          .when_full = run->is_camera() ? WhenFull::drop : WhenFull::wait,
          .rules = options.rules,
          .device = key_of(context->decoding().device),
          .packets = make_feed(*run, dispatcher.writer().needs_packets()),
          .model = context->model_of(*run),
          .privacy = run->privacy()};
}

video::ReaderOptions Destination::reader_options(const result::Source& source) const {
  video::ReaderOptions options = reader_options_of(run->options());
  options.interrupted = [watched = run] { return watched->halted(); };
  options.packets = source.packets;
  options.answer = answer;
  return options;
}

void DecodeCounts::add(SourceRun& run, const Frame& frame) {
  const bool on_nvdec = frame.buffer->memory == Memory::device;
  ++(on_nvdec ? on_gpu : on_cpu);
  run.count_decoded(on_nvdec);
}

}  // namespace saccade::pipeline
