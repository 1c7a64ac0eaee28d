#pragma once

#include <cstddef>
#include <cstdint>

#include "video/libav/libav.h"

// Everything that differs between FFmpeg 5.1 and 8.
namespace saccade::video {

constexpr std::size_t display_matrix_bytes = 9 * sizeof(std::int32_t);

// Null when the stream has none.
inline const std::int32_t* display_matrix(const AVStream& stream) {
#if LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(60, 30, 100)
  const AVPacketSideData* entry =
      av_packet_side_data_get(stream.codecpar->coded_side_data, stream.codecpar->nb_coded_side_data,
                              AV_PKT_DATA_DISPLAYMATRIX);
  const std::uint8_t* data = entry == nullptr ? nullptr : entry->data;
  const std::size_t size = entry == nullptr ? 0 : entry->size;
#else
  std::size_t size = 0;
  const std::uint8_t* data = av_stream_get_side_data(&stream, AV_PKT_DATA_DISPLAYMATRIX, &size);
#endif
  return size < display_matrix_bytes ? nullptr : reinterpret_cast<const std::int32_t*>(data);
}

inline bool is_flagged_interlaced(const AVFrame& frame) {
#ifdef AV_FRAME_FLAG_INTERLACED
  return (frame.flags & AV_FRAME_FLAG_INTERLACED) != 0;
#else
  return frame.interlaced_frame != 0;
#endif
}

// Without this, the older H.264 parser states the rate of fields as that of frames.
inline void prepare_for_parsing([[maybe_unused]] AVCodecContext& context) {
#if LIBAVCODEC_VERSION_INT < AV_VERSION_INT(60, 12, 100)
  context.ticks_per_frame = context.codec_id == AV_CODEC_ID_H264 ? 2 : 1;
#endif
}

// Otherwise libav copies each frame out of its NVDEC surface. Older versions never do.
inline void lend_surfaces([[maybe_unused]] AVCodecContext& context) {
#ifdef AV_HWACCEL_FLAG_UNSAFE_OUTPUT
  context.hwaccel_flags |= AV_HWACCEL_FLAG_UNSAFE_OUTPUT;
#endif
}

// A packet's serial number follows it through the decoder, to the frames that it becomes.
inline void set_serial(AVPacket& packet, std::intptr_t serial) {
  packet.opaque = reinterpret_cast<void*>(serial);  // NOLINT(performance-no-int-to-ptr)
}

inline std::intptr_t serial_of(const AVPacket& packet) {
  return reinterpret_cast<std::intptr_t>(packet.opaque);
}

inline void enable_serials([[maybe_unused]] AVCodecContext& context) {
#if LIBAVCODEC_VERSION_MAJOR >= 60
  context.flags |= AV_CODEC_FLAG_COPY_OPAQUE;
#endif
}

inline void announce_serial([[maybe_unused]] AVCodecContext& context,
                            [[maybe_unused]] const AVPacket& packet) {
#if LIBAVCODEC_VERSION_MAJOR < 60
  context.reordered_opaque = serial_of(packet);
#endif
}

inline void set_serial(AVFrame& frame, std::intptr_t serial) {
#if LIBAVCODEC_VERSION_MAJOR >= 60
  frame.opaque = reinterpret_cast<void*>(serial);  // NOLINT(performance-no-int-to-ptr)
#else
  frame.reordered_opaque = serial;
#endif
}

inline std::intptr_t serial_of(const AVFrame& frame) {
#if LIBAVCODEC_VERSION_MAJOR >= 60
  return reinterpret_cast<std::intptr_t>(frame.opaque);
#else
  return frame.reordered_opaque;
#endif
}

}  // namespace saccade::video
