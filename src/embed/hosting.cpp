#include "embed/hosting.h"

#include "base/log.h"
#include "base/log_output.h"
#include "base/shared_library.h"

namespace saccade::embed {
namespace {

// The runtime cannot tell a thread that has chosen no GPU from one that has chosen the first.
struct Driver {
  SharedLibrary library{"libcuda.so.1"};
  int (*get_context)(void**) = library.find<int(void**)>("cuCtxGetCurrent");
  int (*set_context)(void*) = library.find<int(void*)>("cuCtxSetCurrent");
};

const Driver& driver() {
  static const Driver loaded;
  return loaded;
}

void* current_context() {
  void* context = nullptr;
  return driver().get_context != nullptr && driver().get_context(&context) == 0 ? context : nullptr;
}

}  // namespace

void set_up_log(const config::Config& config) {
  log::start_queue();
  log::set_level(config.log_level);
  log::set_format(config.log_format);
}

config::Config for_embedding(config::Config config) {
  if (config.http.mode == config::HttpOptions::Mode::on || config.watch ||
      !config.annotate.empty()) {
    log::warning("`http`, `watch` and `annotate` have no effect in an embedded pipeline");
  }
  config.annotate.clear();
  return config;
}

PipeSignalBlock::PipeSignalBlock() {
  sigset_t pipe;
  sigemptyset(&pipe);
  sigaddset(&pipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &pipe, &before_);
}

PipeSignalBlock::~PipeSignalBlock() {
  pthread_sigmask(SIG_SETMASK, &before_, nullptr);
}

CurrentGpuGuard::CurrentGpuGuard() : before_(current_context()) {}

CurrentGpuGuard::~CurrentGpuGuard() {
  if (before_ != nullptr && before_ != current_context()) {
    driver().set_context(before_);
  }
}

}  // namespace saccade::embed
