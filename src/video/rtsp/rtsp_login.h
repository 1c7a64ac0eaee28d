#pragma once

#include <functional>
#include <map>
#include <string>

#include "base/secrets/secrets.h"
#include "video/rtsp/rtsp_message.h"

namespace saccade::video {

// Answers a server's challenges: Basic (RFC 7617), and Digest with any algorithm of RFC 7616.
class RtspLogin {
 public:
  RtspLogin(std::string username, Secret password)
      : username_(std::move(username)), password_(std::move(password)) {}

  // Takes the strongest offer in a 401 reply. False when the request is not worth sending again,
  // since each refusal of a password brings the account nearer to being locked. Throws CameraError
  // when no offer is understood.
  bool challenge(const RtspMessage& refusal);

  // The server has answered otherwise than with 401.
  void note_accepted();

  // The value of the Authorization header. Empty before the first challenge.
  std::string authorization(std::string_view method, std::string_view uri);

  struct Offer {
    std::string scheme;                             // In lower case,
    std::map<std::string, std::string> parameters;  // as are these names.

    std::string operator[](const std::string& name) const;
  };

 private:
  std::string digest(std::string_view method, std::string_view uri);

  std::string username_;
  Secret password_;
  Offer offer_;
  std::string client_nonce_;
  unsigned uses_ = 0;  // Of this offer's nonce.
  bool was_accepted_ = false;
  int refusals_ = 0;  // In a row.
};

}  // namespace saccade::video
