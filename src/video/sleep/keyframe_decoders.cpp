#include "video/sleep/keyframe_decoders.h"

#include <algorithm>

#include "base/log.h"
#include "base/threads/cores.h"
#include "base/timing/stage_timer.h"
#include "video/decode/decoder_cache.h"
#include "video/decode/reusing_decoder.h"

namespace saccade::video {

KeyframeDecoders::KeyframeDecoders() : cache_(std::make_shared<DecoderCache>(most_kept)) {}

std::optional<Frame> KeyframeDecoders::decode(const CameraPacket& keyframe,
                                              DecodeResources resources, DecodeLoop& loop,
                                              Recorder* recorder, const Row& row) {
  const AvPacket data(allocated(av_packet_clone(keyframe.data.get())));
  data->pts = 0;
  data->dts = AV_NOPTS_VALUE;
  static const int cores = available_cores();
  const int most = may_use_card(resources) ? most_at_once : std::min(cores, most_at_once);
  // Opening a decoder on the card takes several times as long as a keyframe does on the CPU.
  resources.decoder = may_use_card(resources) && can_share_decoder(*data, keyframe.stream->video)
                          ? DecoderChoice::automatic
                          : DecoderChoice::cpu;
  resources.cache = cache_;
  resources.cpu_threads = 1;

  const std::shared_ptr<void> turn = turns_.take_turn(most);
  StageTimer timer(recorder, row, Stage::decode);
  const std::unique_ptr<Decoder> decoder =
      choose_decoder(keyframe.stream->video, resources, [&](const std::string& cause) {
        log::debug("{}: decoding a keyframe on the CPU: {}", row.name, cause);
      });
  const auto times_of = [&](const AVFrame& /*decoded*/) {
    return decoder->met_damage() ? std::nullopt : std::optional(keyframe.times);
  };
  decoder->send(data.get());
  std::optional<Frame> frame = loop.next(*decoder, times_of);
  if (!frame) {
    decoder->send(nullptr);
    frame = loop.next(*decoder, times_of);
  }
  timer.add_frames(frame ? 1 : 0);
  return frame;
}

}  // namespace saccade::video
