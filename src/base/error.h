#pragma once

#include <stdexcept>

namespace saccade {

// Something failed while running: exit status 1. The message says where, what and what to do.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A bad command, config or model: exit status 2.
class UsageError : public Error {
 public:
  using Error::Error;
};

}  // namespace saccade
