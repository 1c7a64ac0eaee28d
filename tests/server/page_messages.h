#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "server/http/http.h"
#include "sink/records/records.h"

// Stands in for a viewer's connection.
namespace saccade::server::page {

struct Message {
  std::string header;
  std::string body;

  bool has(std::string_view text) const { return header.find(text) != std::string::npos; }
};

template <typename Condition>
bool eventually(const Condition& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) {
      return false;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

inline sink::RecordFormat test_format() {
  return sink::RecordFormat({.labels = {"cat", "dog"}});
}

class Client {
 public:
  explicit Client(std::shared_ptr<Stream> opened) : stream(std::move(opened)) {}

  // All that have come so far with that text in their header.
  std::vector<Message> with(std::string_view text) {
    for (const Stream::Chunk& chunk : stream->take().chunks) {
      read(*chunk);
    }
    std::vector<Message> found;
    for (const Message& message : messages_) {
      if (message.has(text)) {
        found.push_back(message);
      }
    }
    return found;
  }

  bool gets(std::string_view text, std::size_t count = 1) {
    return eventually([&] { return with(text).size() >= count; });
  }

  const std::shared_ptr<Stream> stream;

 private:
  static std::size_t length_at(std::string_view bytes) {
    std::size_t length = 0;
    for (const char byte : bytes.substr(0, 4)) {
      length = length << 8 | static_cast<unsigned char>(byte);
    }
    return length;
  }

  void read(std::string_view bytes) {
    while (!bytes.empty()) {
      const std::size_t header = length_at(bytes);
      const std::size_t body = length_at(bytes.substr(4));
      messages_.push_back(
          {std::string(bytes.substr(8, header)), std::string(bytes.substr(8 + header, body))});
      bytes = bytes.substr(8 + header + body);
    }
  }

  std::vector<Message> messages_;
};

}  // namespace saccade::server::page
