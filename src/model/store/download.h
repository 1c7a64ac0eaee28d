#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <string>

#include "base/error.h"

namespace saccade::model {

// The server could not be reached, or did not send the file. Another mirror might.
class DownloadError : public Error {
 public:
  using Error::Error;
};

struct Download {
  std::string url;
  std::filesystem::path path;
  std::uint64_t bytes = 0;
  std::string sha256;
  std::chrono::seconds connect_timeout{10};
  std::chrono::seconds stall_timeout{30};
};

// Writes the file at its path if its size and checksum are right, and otherwise leaves nothing.
// Throws DownloadError with the cause alone, or Error when the file cannot be written.
void download(const Download& request);

// The address on the server that HF_ENDPOINT names, if that is set and the address is Hugging
// Face's.
std::string redirect_to_endpoint(const std::string& url);

}  // namespace saccade::model
