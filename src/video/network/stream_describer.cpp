#include "video/network/stream_describer.h"

#include <algorithm>
#include <tuple>

#include "video/libav/libav_versions.h"
#include "video/packets/access_unit.h"
#include "video/packets/packet_store.h"

namespace saccade::video {
namespace {

constexpr double highest_frame_rate = 1000;

// An SDP may have no parameter sets, or those of the camera's earlier settings.
void adopt_parameter_sets(AVCodecParameters& parameters, const AVPacket& keyframe) {
  const AccessUnit unit = inspect_access_unit(keyframe, parameters);
  if (!is_annex_b(parameters) || unit.sequence_sets.empty() || unit.picture_sets.empty()) {
    return;
  }
  std::string bytes;
  for (const auto& sets : {unit.sequence_sets, unit.picture_sets}) {
    for (const std::string_view set : sets) {
      bytes.append("\0\0\0\1", 4).append(set);
    }
  }
  set_extradata(parameters, bytes);
}

// False when the parameter sets that the keyframe needs have not come.
bool read_headers(CameraStream& stream, const AVPacket& keyframe) {
  AVCodecParameters& parameters = *stream.parameters;
  const std::unique_ptr<AVCodecParserContext, void (*)(AVCodecParserContext*)> parser(
      allocated(av_parser_init(parameters.codec_id)), av_parser_close);
  const AvCodecContext context(allocated(avcodec_alloc_context3(nullptr)));
  check_libav(avcodec_parameters_to_context(context.get(), &parameters), "read a keyframe");
  prepare_for_parsing(*context);
  parser->flags |= PARSER_FLAG_COMPLETE_FRAMES;
  std::uint8_t* parsed = nullptr;
  int size = 0;
  av_parser_parse2(parser.get(), context.get(), &parsed, &size, keyframe.data, keyframe.size,
                   AV_NOPTS_VALUE, AV_NOPTS_VALUE, 0);
  parameters.width = parser->width;
  parameters.height = parser->height;
  parameters.format = parser->format;
  parameters.profile = context->profile;
  parameters.level = context->level;
  if (parameters.field_order == AV_FIELD_UNKNOWN) {
    parameters.field_order = parser->field_order;
  }
  const double rate = context->framerate.den > 0 ? av_q2d(context->framerate) : 0;
  if (stream.video.frame_rate == 0 && rate <= highest_frame_rate) {
    stream.video.frame_rate = rate;
  }
  return parser->width > 0;
}

auto shape_of(const AVCodecParameters& codec) {
  return std::tuple(codec.codec_id, codec.width, codec.height, codec.format, codec.profile);
}

auto display_of(const VideoStream& video) {
  return std::tuple(video.pixel_aspect.num, video.pixel_aspect.den, video.orientation.transpose,
                    video.orientation.flip_x, video.orientation.flip_y);
}

}  // namespace

void StreamDescriber::restart() {
  current_.reset();
  new_extradata_.reset();
}

const std::shared_ptr<const CameraStream>& StreamDescriber::describe(const VideoStream& stated,
                                                                     const AVPacket& packet) {
  std::size_t size = 0;
  if (const auto* bytes = av_packet_get_side_data(&packet, AV_PKT_DATA_NEW_EXTRADATA, &size)) {
    new_extradata_.emplace(reinterpret_cast<const char*>(bytes), size);
  }
  if ((packet.flags & (AV_PKT_FLAG_KEY | AV_PKT_FLAG_CORRUPT)) != AV_PKT_FLAG_KEY ||
      !may_change(stated, packet)) {
    return current_;
  }
  auto stream = std::make_shared<CameraStream>();
  stream->parameters.reset(allocated(avcodec_parameters_alloc()));
  AVCodecParameters& parameters = *stream->parameters;
  check_libav(avcodec_parameters_copy(&parameters, stated.parameters), "describe the stream");
  stream->video = stated;
  stream->video.parameters = &parameters;
  stream->video.prompt = true;
  if (new_extradata_) {
    set_extradata(parameters, *new_extradata_);
  }
  if (has_nal_units(parameters.codec_id)) {
    adopt_parameter_sets(parameters, packet);
    if (!read_headers(*stream, packet)) {
      return current_;
    }
  }
  // Some cameras put their present bit rate into each parameter set, which needs no new decoder.
  if (!current_ || shape_of(parameters) != shape_of(*current_->parameters) ||
      (new_extradata_ && extradata_of(parameters) != extradata_of(*current_->parameters))) {
    stream->number = next_number_;
    next_number_ = (next_number_ + 1) % (1 << 30);
    current_ = std::move(stream);
  }
  return current_;
}

bool StreamDescriber::may_change(const VideoStream& stated, const AVPacket& keyframe) const {
  if (!current_ || stated.parameters->codec_id != current_->parameters->codec_id) {
    return true;
  }
  const std::string_view known = extradata_of(*current_->parameters);
  return (new_extradata_ && *new_extradata_ != known) ||
         std::ranges::any_of(inspect_access_unit(keyframe, *current_->parameters).sequence_sets,
                             [&](std::string_view set) { return known.find(set) == known.npos; });
}

bool are_alike(const CameraStream& one, const CameraStream& other) {
  return shape_of(*one.parameters) == shape_of(*other.parameters) &&
         extradata_of(*one.parameters) == extradata_of(*other.parameters) &&
         display_of(one.video) == display_of(other.video);
}

}  // namespace saccade::video
