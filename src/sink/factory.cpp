#include "sink/factory.h"

#include "base/state_folder.h"
#include "sink/background_sink.h"
#include "sink/record_sink.h"
#include "sink/remote/remote_sink.h"

namespace saccade::sink {

std::unique_ptr<Sink> make_sink(const SinkOptions& options, const SinkContext& context) {
  if (options.is_remote()) {
    make_state_folder(context.state_folder, "spools");
    return make_remote_sink(options, context);
  }
  if (context.daemon && !context.resume) {
    return std::make_unique<BackgroundSink>(options, context.run);
  }
  return std::make_unique<RecordSink>(options, context.run, context.resume);
}

}  // namespace saccade::sink
