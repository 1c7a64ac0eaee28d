#include "sink/factory.h"

#include "sink/record_sink.h"

namespace saccade::sink {

std::unique_ptr<Sink> make_sink(const SinkOptions& options, const SinkContext& context) {
  return std::make_unique<RecordSink>(options.path, context.run);
}

}  // namespace saccade::sink
