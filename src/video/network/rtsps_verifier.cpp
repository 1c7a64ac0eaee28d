#include "video/network/rtsps_verifier.h"

extern "C" {
#include <libavutil/avstring.h>
#include <libavutil/opt.h>
}

namespace saccade::video {
namespace {

bool demuxer_verifies() {
  const AVClass* type = av_find_input_format("rtsp")->priv_class;
  return av_opt_find(static_cast<void*>(&type), "tls_verify", nullptr, 0, AV_OPT_SEARCH_FAKE_OBJ) !=
         nullptr;
}

std::string protocols_other_than(const char* allowed) {
  std::string others;
  void* cursor = nullptr;
  while (const char* name = avio_enum_protocols(&cursor, 0)) {
    if (av_match_list(name, allowed, ',') <= 0) {
      others.append(others.empty() ? "" : ",").append(name);
    }
  }
  return others;
}

}  // namespace

RtspsVerifier::RtspsVerifier(const NetworkAccess& access, AVDictionary** options)
    : camera_(access.options()) {
  const StreamUrl& url = access.url();
  if (url.protocol != Protocol::rtsp || !url.encrypted || !camera_.tls_verify ||
      demuxer_verifies()) {
    return;
  }
  const std::string others =
      protocols_other_than(av_dict_get(*options, "protocol_whitelist", nullptr, 0)->value);
  av_dict_set(options, "protocol_blacklist", others.c_str(), 0);
  av_dict_set(options, "protocol_whitelist", nullptr, 0);
  watch_.emplace([this](void* speaker, int /*level*/, std::string_view format) {
    if (format.starts_with("No default whitelist set")) {
      configure(speaker);
    }
  });
}

// This also meets the TCP connection under the TLS one, which has no such options.
void RtspsVerifier::configure(void* connection) {
  if (av_opt_set(connection, "tls_verify", "1", AV_OPT_SEARCH_CHILDREN) == 0) {
    verifying_ =
        camera_.ca_file.empty() ||
        av_opt_set(connection, "ca_file", camera_.ca_file.c_str(), AV_OPT_SEARCH_CHILDREN) == 0;
  }
}

}  // namespace saccade::video
