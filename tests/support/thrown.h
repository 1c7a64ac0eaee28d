#pragma once

#include <string>

namespace saccade {

// The message of the exception that the call throws.
template <typename Exception, typename Call>
std::string thrown(const Call& call) {
  try {
    call();
  } catch (const Exception& error) {
    return error.what();
  }
  return "nothing was thrown";
}

}  // namespace saccade
