#include "base/shared_library.h"

#include <dlfcn.h>

namespace saccade {

SharedLibrary::SharedLibrary(const char* name) : handle_(dlopen(name, RTLD_LAZY | RTLD_LOCAL)) {
  if (handle_ == nullptr) {
    const char* problem = dlerror();
    problem_ = problem != nullptr ? problem : std::string(name) + " cannot be loaded";
  }
}

// To dlsym, a null handle would mean the whole program.
void* SharedLibrary::address_of(const char* name) const {
  return handle_ == nullptr ? nullptr : dlsym(handle_, name);
}

}  // namespace saccade
