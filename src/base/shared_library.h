#pragma once

#include <string>

namespace saccade {

// A library that is loaded when it is first needed rather than with the program, because it is slow
// to load or may be absent. It is never unloaded. dpkg-shlibdeps and ldd cannot see such a library,
// so cmake/package.cmake and scripts/collect-libraries name each.
class SharedLibrary {
 public:
  explicit SharedLibrary(const char* name);

  explicit operator bool() const { return handle_ != nullptr; }

  // Why it could not be loaded, in the loader's words.
  const std::string& problem() const { return problem_; }

  // Null when the library or the function is missing.
  template <typename Function>
  Function* find(const char* name) const {
    return reinterpret_cast<Function*>(address_of(name));
  }

 private:
  void* address_of(const char* name) const;

  void* handle_;
  std::string problem_;
};

}  // namespace saccade
