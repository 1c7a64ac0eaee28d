#include "video/mp4/mp4_track.h"

#include <fmt/core.h>

#include <array>
#include <cstring>

#include "base/error.h"
#include "video/packets/frame_parser.h"
#include "video/packets/nal_units.h"
#include "video/packets/packet_store.h"

namespace saccade::video {
namespace {

using DisplayMatrix = std::array<std::int32_t, 9>;

// The inverse of orientation_of(). The shift keeps the picture's corner at the origin.
DisplayMatrix matrix_of(Orientation orientation, int width, int height) {
  constexpr std::int32_t one = 1 << 16;
  const std::int32_t x = orientation.flip_x ? -one : one;
  const std::int32_t y = orientation.flip_y ? -one : one;
  const auto shift = [](bool flip, int length) { return flip ? length << 16 : 0; };
  const std::int32_t right = shift(orientation.flip_x, orientation.transpose ? height : width);
  const std::int32_t down = shift(orientation.flip_y, orientation.transpose ? width : height);
  if (orientation.transpose) {
    return {0, y, 0, x, 0, 0, right, down, 1 << 30};
  }
  return {x, 0, 0, 0, y, 0, right, down, 1 << 30};
}

void set_display_matrix(AVStream& stream, const DisplayMatrix& matrix) {
#if LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(60, 30, 100)
  void* data = allocated(av_packet_side_data_new(&stream.codecpar->coded_side_data,
                                                 &stream.codecpar->nb_coded_side_data,
                                                 AV_PKT_DATA_DISPLAYMATRIX, sizeof(matrix), 0))
                   ->data;
#else
  void* data =
      allocated(av_stream_new_side_data(&stream, AV_PKT_DATA_DISPLAYMATRIX, sizeof(matrix)));
#endif
  std::memcpy(data, matrix.data(), sizeof(matrix));
}

// A camera's demuxer may know no size, and any demuxer may know only the stream's first.
void parse_size(const AVPacket& keyframe, AVCodecParameters& parameters) {
  FrameParser parser(parameters);
  const AVCodecParserContext* found = parser.parse(keyframe);
  if (found != nullptr && found->width > 0 && found->height > 0) {
    parameters.width = found->width;
    parameters.height = found->height;
  }
}

void decode_size_and_format(const AVPacket& keyframe, AVCodecParameters& parameters) {
  const AVCodec* codec = avcodec_find_decoder(parameters.codec_id);
  const AvCodecContext context(allocated(avcodec_alloc_context3(codec)));
  check_libav(avcodec_parameters_to_context(context.get(), &parameters), "describe the video");
  const AvFrame frame = make_frame();
  if (codec == nullptr || avcodec_open2(context.get(), nullptr, nullptr) < 0 ||
      avcodec_send_packet(context.get(), &keyframe) < 0 ||
      avcodec_send_packet(context.get(), nullptr) < 0 ||
      avcodec_receive_frame(context.get(), frame.get()) < 0) {
    throw Error(fmt::format("cannot find the size of the {} video: its keyframe is damaged",
                            avcodec_get_name(parameters.codec_id)));
  }
  parameters.width = frame->width;
  parameters.height = frame->height;
  parameters.format = frame->format;
}

void complete(const AVPacket& keyframe, AVCodecParameters& parameters) {
  const AVCodecID codec = parameters.codec_id;
  // The muxer picks the sequence header out of the keyframe. An av1C box alone has four bytes.
  if (codec == AV_CODEC_ID_AV1 && parameters.extradata_size <= 4) {
    set_extradata(parameters, bytes_of(keyframe));
  }
  if (parameters.width <= 0 || has_start_codes(parameters)) {
    parse_size(keyframe, parameters);
  }
  if (parameters.width <= 0 || (codec == AV_CODEC_ID_VP9 && parameters.format < 0)) {
    decode_size_and_format(keyframe, parameters);
  }
  // Safari refuses HEVC under libav's own choice, hev1.
  parameters.codec_tag = codec == AV_CODEC_ID_HEVC ? MKTAG('h', 'v', 'c', '1') : 0;
}

// The first bytes in the codec's configuration box.
template <std::size_t Count>
std::array<unsigned, Count> configuration(std::string_view moov, std::string_view box) {
  const std::size_t start = moov.find(box);
  std::size_t size = 0;
  if (start != std::string_view::npos && start >= 4) {
    for (const unsigned char byte : moov.substr(start - 4, 4)) {
      size = size << 8U | byte;
    }
  }
  if (size < 8 + Count || start + 4 + Count > moov.size()) {
    throw Error("the video's parameter sets are missing or damaged");
  }
  std::array<unsigned, Count> bytes{};
  for (std::size_t index = 0; index < Count; ++index) {
    bytes[index] = static_cast<unsigned char>(moov[start + 4 + index]);
  }
  return bytes;
}

std::string h264_string(const std::array<unsigned, 4>& box) {
  return fmt::format("avc1.{:02x}{:02x}{:02x}", box[1], box[2], box[3]);
}

std::string hevc_string(const std::array<unsigned, 13>& box) {
  constexpr std::array spaces{"", "A", "B", "C"};
  std::uint32_t compatible = 0;
  for (unsigned bit = 0; bit < 32; ++bit) {
    compatible |= (box[2 + bit / 8] >> (7 - bit % 8) & 1U) << bit;
  }
  std::string text = fmt::format("hvc1.{}{}.{:X}.{}{}", spaces[box[1] >> 6U], box[1] & 0x1fU,
                                 compatible, (box[1] & 0x20U) != 0 ? 'H' : 'L', box[12]);
  std::size_t end = 12;
  while (end > 6 && box[end - 1] == 0) {
    --end;
  }
  for (std::size_t constraints = 6; constraints < end; ++constraints) {
    text += fmt::format(".{:02X}", box[constraints]);
  }
  return text;
}

std::string av1_string(const std::array<unsigned, 3>& box) {
  const int depth = (box[2] & 0x40U) == 0 ? 8 : (box[2] & 0x20U) == 0 ? 10 : 12;
  return fmt::format("av01.{}.{:02}{}.{:02}", box[1] >> 5U, box[1] & 0x1fU,
                     (box[2] & 0x80U) != 0 ? 'H' : 'M', depth);
}

std::string vp9_string(const std::array<unsigned, 7>& box) {
  return fmt::format("vp09.{:02}.{:02}.{:02}", box[4], box[5], box[6] >> 4U);
}

}  // namespace

bool fits_in_mp4(AVCodecID codec) {
  const AVOutputFormat* mp4 = av_guess_format("mp4", nullptr, nullptr);
  return mp4 != nullptr && codec != AV_CODEC_ID_RAWVIDEO && codec != AV_CODEC_ID_VP8 &&
         avformat_query_codec(mp4, codec, FF_COMPLIANCE_NORMAL) == 1;
}

bool starts_a_track(const Packet& packet) {
  const AVCodecParameters& parameters = *packet.format->parameters;
  return packet.key && (parameters.extradata_size > 0 || !has_start_codes(parameters));
}

AvOutput make_mp4_muxer(const Packet& first, const std::string& url) {
  route_libav_log();
  const VideoStream& source = first.format->stream;
  if (!fits_in_mp4(source.parameters->codec_id)) {
    throw Error(fmt::format("{} video cannot be put in an MP4 file",
                            avcodec_get_name(source.parameters->codec_id)));
  }
  AVFormatContext* context = nullptr;
  check_libav(avformat_alloc_output_context2(&context, nullptr, "mp4", url.c_str()),
              "start an MP4");
  AvOutput muxer(context, avformat_free_context);
  muxer->flags &= ~AVFMT_FLAG_AUTO_BSF;

  AVStream& stream = *allocated(avformat_new_stream(context, nullptr));
  AVCodecParameters& parameters = *stream.codecpar;
  check_libav(avcodec_parameters_copy(&parameters, source.parameters), "start an MP4");
  complete(*first.load(), parameters);
  if (source.pixel_aspect.num > 0 && source.pixel_aspect.den > 0) {
    parameters.sample_aspect_ratio = source.pixel_aspect;
  }
  stream.sample_aspect_ratio = parameters.sample_aspect_ratio;
  stream.time_base = {1, mp4_ticks_per_second};
  stream.avg_frame_rate = av_d2q(1 / first.duration, 1000);
  if (source.orientation != Orientation{}) {
    set_display_matrix(stream, matrix_of(source.orientation, parameters.width, parameters.height));
  }
  return muxer;
}

std::string codec_string(AVCodecID codec, std::string_view moov) {
  switch (codec) {
    case AV_CODEC_ID_H264:
      return h264_string(configuration<4>(moov, "avcC"));
    case AV_CODEC_ID_HEVC:
      return hevc_string(configuration<13>(moov, "hvcC"));
    case AV_CODEC_ID_AV1:
      return av1_string(configuration<3>(moov, "av1C"));
    case AV_CODEC_ID_VP9:
      return vp9_string(configuration<7>(moov, "vpcC"));
    default:
      return {};
  }
}

}  // namespace saccade::video
