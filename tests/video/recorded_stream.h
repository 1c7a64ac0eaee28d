#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "video/clips.h"
#include "video/packets/packet_store.h"

namespace saccade::video {

// A file's packets and their description, to change and then give to a feed.
struct RecordedStream {
  explicit RecordedStream(const std::filesystem::path& path) {
    AVFormatContext* opened = nullptr;
    check_libav(avformat_open_input(&opened, file_url(path).c_str(), nullptr, nullptr), "open");
    const AvInput input(opened);
    check_libav(avformat_find_stream_info(opened, nullptr), "probe");
    parameters = copy_parameters(*input->streams[0]->codecpar);
    stream = {parameters.get(), input->streams[0]->time_base, 25};
    for (AvPacket next = make_packet(); av_read_frame(opened, next.get()) >= 0;
         next = make_packet()) {
      packets.push_back(std::move(next));
    }
  }

  // Straight from libvpx or libaom, which refuse the settings of write_clip().
  explicit RecordedStream(const Clip& clip) : parameters(avcodec_parameters_alloc()) {
    const AvCodecContext encoder(
        avcodec_alloc_context3(avcodec_find_encoder_by_name(clip.encoder.c_str())));
    encoder->width = clip.width;
    encoder->height = clip.height;
    encoder->pix_fmt = clip.format;
    encoder->time_base = {1, 25};
    AvOptions options;
    options.set("crf", "4");
    options.set("cpu-used", "8");
    check_libav(avcodec_open2(encoder.get(), nullptr, options.address()), "open an encoder");
    check_libav(avcodec_parameters_from_context(parameters.get(), encoder.get()), "describe");
    stream = {parameters.get(), encoder->time_base, 25};
    for (int number = 0; number <= clip.frames; ++number) {
      const AvFrame frame = make_frame(clip.format, clip.width, clip.height);
      paint(*frame, number);
      frame->pts = number;
      check_libav(avcodec_send_frame(encoder.get(), number < clip.frames ? frame.get() : nullptr),
                  "encode");
      for (AvPacket next = make_packet(); avcodec_receive_packet(encoder.get(), next.get()) >= 0;
           next = make_packet()) {
        packets.push_back(std::move(next));
      }
    }
  }

  // As from a camera that was not probed.
  void forget_all_but_the_codec() {
    const AVCodecID codec = parameters->codec_id;
    parameters.reset(avcodec_parameters_alloc());
    parameters->codec_type = AVMEDIA_TYPE_VIDEO;
    parameters->codec_id = codec;
    stream = {parameters.get(), stream.time_base};
    for (const AvPacket& packet : packets) {
      packet->dts = AV_NOPTS_VALUE;
    }
  }

  void publish(PacketFeed& feed, std::size_t from, std::size_t to) const {
    for (std::size_t index = from; index < to; ++index) {
      feed.publish(*packets.at(index));
    }
  }

  void play(PacketFeed& feed, int number = 0) const {
    feed.begin_stream(number, stream);
    publish(feed, 0, packets.size());
    feed.end_stream();
  }

  // Of the frame that is shown after that many others, where none has been changed.
  double stamp(int frame) const {
    return static_cast<double>(packets[0]->pts) * av_q2d(stream.time_base) + frame / 25.0;
  }

  AvParameters parameters;
  VideoStream stream;
  std::vector<AvPacket> packets;
};

// Collects what a feed gives, less the ends of streams, which it counts.
struct Collector {
  explicit Collector(PacketFeed& feed)
      : subscription(feed.subscribe([this](const SharedPacket& packet) {
          packet ? packets.push_back(packet) : static_cast<void>(++ends);
        })) {}

  std::vector<SharedPacket> packets;
  int ends = 0;
  PacketFeed::Subscription subscription;
};

// Which of paint()'s frames each frame of the file is, or -1 for one that is like none.
inline std::vector<int> frame_numbers(const std::filesystem::path& path) {
  constexpr int different_frames = 120;
  std::vector<int> numbers;
  for (const Frame& frame : read_all(path).frames) {
    const int likeliest = numbers.empty() ? 0 : numbers.back() + 1;
    numbers.push_back(-1);
    for (int tried = 0; tried < different_frames && numbers.back() < 0; ++tried) {
      const int number = (likeliest + tried) % different_frames;
      // Frames 51 and 103 are within 3 levels of frame 0.
      numbers.back() = pattern_error(frame.picture, number, 1) < 0.8 ? number : -1;
    }
  }
  return numbers;
}

inline std::vector<int> numbers_from(int first, int last, std::vector<int> before = {}) {
  for (int number = first; number <= last; ++number) {
    before.push_back(number);
  }
  return before;
}

// A keyframe every 10 frames, and a pyramid of B-frames.
inline Clip h264_clip(int frames = 30) {
  return {.encoder = "libx264",
          .width = 64,
          .height = 48,
          .frames = frames,
          .b_frames = 3,
          .x264_options = "b-adapt=0:scenecut=0:qp=6:threads=1"};
}

}  // namespace saccade::video
