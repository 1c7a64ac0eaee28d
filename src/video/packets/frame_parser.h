#pragma once

#include <memory>

#include "video/libav/libav.h"

namespace saccade::video {

// Reads the headers of whole frames, without decoding them.
class FrameParser {
 public:
  explicit FrameParser(const AVCodecParameters& parameters)
      : parser_(av_parser_init(parameters.codec_id), av_parser_close),
        context_(allocated(avcodec_alloc_context3(nullptr))) {
    check_libav(avcodec_parameters_to_context(context_.get(), &parameters), "describe the video");
  }

  // What was found, until the next call. Null when libav has no parser for the codec.
  const AVCodecParserContext* parse(const AVPacket& packet) {
    if (parser_) {
      parser_->flags |= PARSER_FLAG_COMPLETE_FRAMES;
      std::uint8_t* frame = nullptr;
      int size = 0;
      av_parser_parse2(parser_.get(), context_.get(), &frame, &size, packet.data, packet.size,
                       AV_NOPTS_VALUE, AV_NOPTS_VALUE, -1);
    }
    return parser_.get();
  }

 private:
  std::unique_ptr<AVCodecParserContext, void (*)(AVCodecParserContext*)> parser_;
  AvCodecContext context_;
};

}  // namespace saccade::video
