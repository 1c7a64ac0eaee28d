#pragma once

#include "base/error.h"

namespace saccade::bench {

// A file failed while it was being read, so other settings would fare no better.
class SourceError : public Error {
 public:
  using Error::Error;
};

}  // namespace saccade::bench
