#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "base/error.h"
#include "sink/options.h"
#include "sink/remote/message.h"

// How messages reach each kind of receiver. No text from here holds a URL, a header or a secret.
namespace saccade::sink {

// The receiver blames one of the messages that were left. It may blame every one, if it is broken.
class Refusal : public Error {
 public:
  using Error::Error;
};

// The receiver has asked for a pause, or needs one.
class Busy : public Error {
 public:
  Busy(const std::string& message, std::chrono::seconds pause) : Error(message), pause_(pause) {}
  std::chrono::seconds pause() const { return pause_; }

 private:
  std::chrono::seconds pause_;
};

// Servers lock an account after a few failed logins, so a refused password is not soon repeated.
constexpr std::chrono::minutes pause_after_failed_login(3);

// A transport's view of its sink.
class Receipts {
 public:
  virtual ~Receipts() = default;

  // The receiver has confirmed this many more messages, from the front.
  virtual void confirm(std::size_t count) = 0;

  // For a fault that the transport outlasts by itself.
  virtual void complain(const std::string& cause) = 0;

  // Every wait must end soon after this turns true.
  virtual bool stopping() const = 0;
};

// Used on one thread. Its constructor does not touch the network. After a call has thrown Error,
// the messages that were not confirmed are sent again.
class Transport {
 public:
  virtual ~Transport() = default;

  // What it lacks on this machine, if anything. It is not used until it lacks nothing.
  virtual std::optional<std::string> lack() const { return std::nullopt; }

  // The most messages that send() takes.
  virtual std::size_t window() const = 0;

  // In order. Returns when all are confirmed, or the sink is stopping.
  virtual void send(std::span<const Message> messages, Receipts& receipts) = 0;

  // Called a few times a second while there is nothing to send. True if the receiver is known to
  // be there.
  virtual bool keep_alive(Receipts& /*receipts*/) { return false; }
};

}  // namespace saccade::sink
