#include "sink/remote/remote_sink.h"

#include <utility>

#include "base/log.h"
#include "base/threads/shutdown.h"
#include "base/threads/wait_for.h"
#include "sink/remote/spooler.h"

namespace saccade::sink {
namespace {

using namespace std::chrono_literals;

// With the two below, what close() may take of its half second in a shutdown.
constexpr auto last_chance = 150ms;
constexpr auto time_to_spool = 150ms;
constexpr auto time_to_part = 100ms;

constexpr auto reload_chance = 250ms;
constexpr auto reload_time_to_spool = 2s;

}  // namespace

RemoteSink::RemoteSink(const SinkOptions& options, const SinkContext& context,
                       const std::filesystem::path& spool, std::unique_ptr<Transport> transport)
    : FormattingSink(options, context.run, context.daemon, context.origins),
      name_(sink_name(options)),
      folder_(spool),
      daemon_(context.daemon),
      max_wait_(options.remote.timeout),
      drops_(std::make_shared<Drops>(name_)),
      sender_(std::make_shared<Sender>(name_, Spool::refused_path(spool), drops_)),
      spooler_(std::make_shared<Spooler>(name_, spool, options.remote.spool_bytes,
                                         Spooler::Policy{max_wait_, daemon_}, drops_, sender_)) {
  spooling_.post({[spooler = spooler_] { spooler->work(); }});
  sending_.post({[sender = sender_, owned = std::shared_ptr<Transport>(std::move(transport))] {
    sender->work(*owned);
  }});
  if (const std::int64_t waiting = spooler_->spooled().messages; waiting > 0) {
    log::info("{}: delivering {} from its spool", name_, count_records(waiting));
  }
  if (!opening().empty()) {
    spooler_->backlog().put({RecordType::run, nullptr, opening()}, nullptr);
  }
}

RemoteSink::~RemoteSink() {
  spooler_->abandon();
  stop();
}

// --resume will not run a finished source again, so by then its records must be on the disk.
void RemoteSink::end(const SourceEnd& end) {
  FormattingSink::end(end);
  while (!daemon_ && !spooler_->backlog().wait_until_empty(20ms) && !shutting_down()) {
    spooling_.rethrow();
  }
  if (!daemon_ && end.state == SourceState::done) {
    spooler_->backlog().wait_until_empty(time_to_spool);
  }
  spooling_.rethrow();
}

std::optional<std::string> RemoteSink::take_loss(const Source& source) {
  std::optional<std::string> cause = spooler_->losses().take(source.name);
  if (!spooler_->backlog().wait_until_empty(0ms) || spooler_->failed()) {
    cause = "its records did not reach the spool";
  }
  return cause ? std::optional(fmt::format("{}: {}", name_, *cause)) : std::nullopt;
}

void RemoteSink::flush() {
  spooling_.rethrow();
  sending_.rethrow();
  drops_->report();
}

void RemoteSink::close() {
  spooler_->backlog().close();
  wait_for_delivery();
  spooler_->stop_trying();
  const auto spooled = [this] { return spooling_.idle(); };
  wait_for(reload_time_to_spool, [&] { return spooled() || shutting_down(); });
  wait_for(time_to_spool, spooled);
  const std::int64_t lost = spooler_->abandon();
  stop();
  flush();
  drops_->add(lost, "it was closed before they reached the spool");
  drops_->report(true);
  report_leftovers();
}

std::optional<SinkStatus> RemoteSink::status() const {
  const std::int64_t in_memory = spooler_->backlog().size().records;
  const Spool::Size spooled = spooler_->spooled();
  return SinkStatus{.name = name_,
                    .healthy = spooler_->healthy() && !sender_->trouble().active(),
                    .delivered = sender_->delivered(),
                    .dropped = drops_->total(),
                    .waiting = in_memory + spooled.messages,
                    .stored_bytes = spooled.stored};
}

void RemoteSink::take(const Record& record, const InFlightToken& token) {
  spooling_.rethrow();
  if (!spooler_->backlog().put(record, token)) {
    drops_->add(1, "the spool's disk does not keep up with the cameras");
  }
}

void RemoteSink::wait_for_delivery() const {
  const auto settled = [this] { return all_delivered() || sending_.idle(); };
  const auto hopeless = [this] { return !fault().empty(); };
  if (daemon_) {
    wait_for(reload_chance, [&] { return settled() || hopeless() || shutting_down(); });
  } else {
    // However long a record has been refused, the last ones must get their turn as probes.
    const auto start = std::chrono::steady_clock::now();
    const auto probing = [&] {
      return sender_->refused() && std::chrono::steady_clock::now() - start < max_wait_;
    };
    const auto over = [&] {
      return settled() || (sender_->stalled_for() > max_wait_ && !probing()) || shutting_down();
    };
    while (!wait_for(10s, over)) {
      log::info("{}: {} to go", name_, count_records(spooler_->spooled().messages));
    }
  }
  if (shutting_down()) {
    wait_for(last_chance, [&] { return settled() || hopeless(); });
  }
}

bool RemoteSink::all_delivered() const {
  return spooler_->backlog().finished() && spooler_->spooled().messages == 0;
}

// Why nothing is being delivered, or nothing.
std::string RemoteSink::fault() const {
  const std::string opening = spooler_->opening_fault();
  return opening.empty() ? sender_->trouble().message() : opening;
}

void RemoteSink::stop() {
  if (!std::exchange(stopped_, true)) {
    sender_->stop();
    wait_for(time_to_part, [this] { return sending_.idle() && spooling_.idle(); });
    spooler_->release_spool();
  }
}

void RemoteSink::report_leftovers() const {
  const std::int64_t left = spooler_->spooled().messages;
  const std::string cause = fault();
  const std::string staying = fmt::format("{}; the spool {} keeps {} for the next run",
                                          cause.empty() ? name_ + ": not all was confirmed" : cause,
                                          folder_.string(), count_records(left));
  if (left > 0 && !daemon_ && !shutting_down()) {
    throw Error(staying);
  }
  if (left > 0) {
    log::warning("{}", staying);
  }
  if (!daemon_ && drops_->total() > 0) {
    throw Error(
        fmt::format("{}: {} could not be delivered", name_, count_records(drops_->total())));
  }
}

}  // namespace saccade::sink
