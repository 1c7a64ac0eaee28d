#include "sink/records/background_sink.h"

#include <cerrno>
#include <utility>

#include "base/log.h"
#include "base/threads/shutdown.h"
#include "base/threads/wait_for.h"
#include "sink/health.h"
#include "sink/records/record_file.h"

namespace saccade::sink {

using namespace std::chrono_literals;

namespace {

bool is_lack_of_room(const Error& error) {
  const auto* fault = dynamic_cast<const WriteError*>(&error);
  const int code = fault != nullptr ? fault->code() : 0;
  return code == ENOSPC || code == EDQUOT || code == EFBIG;
}

}  // namespace

// All that the thread uses, which may outlive the sink.
class BackgroundSink::Writer {
 public:
  Writer(const SinkOptions& options, const std::string& opening, std::size_t backlog_bytes,
         bool must_open)
      : name(sink_name(options)),
        backlog(backlog_bytes),
        trouble(name),
        drops(name),
        can_reopen_(!options.path.empty()),
        file_(options, RecordFile::Start::append, opening, &abandoned) {
    open_now(options.path, must_open || !can_reopen_);
  }

  void work() {
    write("");
    while (!backlog.finished()) {
      write_records(backlog.take(1s));
      backlog.settle();
      backlog.release_holds();
    }
    file_.close();
  }

  const std::string name;
  Backlog backlog;
  Trouble trouble;
  Drops drops;
  std::atomic<std::int64_t> delivered = 0;
  std::atomic<bool> abandoned = false;

 private:
  // A pipe's reader, or room on the disk, may always come later.
  void open_now(const std::filesystem::path& path, bool must_open) {
    std::error_code absent;
    try {
      if (!std::filesystem::is_fifo(path, absent)) {
        file_.open();
      }
    } catch (const Error& error) {
      if (must_open && !is_lack_of_room(error)) {
        throw;
      }
      trouble.report(error.what());
    }
  }

  void write_records(const std::vector<QueuedRecord>& records) {
    std::string lines;
    std::int64_t count = 0;
    for (const QueuedRecord& record : records) {
      if (record.type == RecordType::run) {
        write(std::exchange(lines, {}));
        file_.set_opening(record.text);
      } else {
        lines += record.text;
        count += record.count;
      }
    }
    if (!lines.empty()) {
      write(lines);
    }
    delivered += abandoned ? 0 : count;
  }

  void write(std::string_view lines) {
    while (!abandoned && !try_writing(lines)) {
      for (int step = 0; step < 10 && !abandoned; ++step) {
        std::this_thread::sleep_for(20ms);
      }
    }
  }

  bool try_writing(std::string_view& lines) {
    try {
      file_.write_from(lines);
      trouble.clear();
      return true;
    } catch (const Error& error) {
      if (abandoned) {
        return false;
      }
      if (!can_reopen_ && !is_lack_of_room(error)) {
        backlog.abandon();
        throw;
      }
      trouble.report(error.what());
      return false;
    }
  }

  bool can_reopen_;
  RecordFile file_;
};

BackgroundSink::BackgroundSink(const SinkOptions& options, const RunInfo& run,
                               std::size_t backlog_bytes, bool must_open)
    : FormattingSink(options, run, true, nullptr),
      writer_(std::make_shared<Writer>(options, opening(), backlog_bytes, must_open)) {
  thread_.post({[writer = writer_] { writer->work(); }});
}

BackgroundSink::~BackgroundSink() {
  writer_->abandoned = true;
  writer_->backlog.abandon();
}

void BackgroundSink::change_model(const ModelInfo& model) {
  FormattingSink::change_model(model);
  take({RecordType::run, nullptr, opening(), 0}, nullptr);
}

void BackgroundSink::flush() {
  thread_.rethrow();
  writer_->drops.report();
}

void BackgroundSink::close() {
  writer_->backlog.close();
  wait_while_it_writes();
  thread_.rethrow();
  writer_->abandoned = true;
  const Backlog::Size left = writer_->backlog.abandon();
  writer_->drops.add(left.records, "it was closed before it could take them");
  writer_->drops.report(true);
  if (left.of_files > 0) {
    throw Error(fmt::format("{}: {} of files could not be written", writer_->name,
                            count_records(left.of_files)));
  }
  if (left.records > 0 && writer_->delivered == 0 && writer_->trouble.active()) {
    throw Error(fmt::format("{}: no record could be written", writer_->name));
  }
}

std::optional<SinkStatus> BackgroundSink::status() const {
  return SinkStatus{.name = writer_->name,
                    .healthy = !writer_->trouble.active() && !writer_->backlog.crowded(),
                    .delivered = writer_->delivered,
                    .dropped = writer_->drops.total(),
                    .waiting = writer_->backlog.size().records};
}

void BackgroundSink::take(const Record& record, const InFlightToken& token) {
  thread_.rethrow();
  if (!writer_->backlog.put(record, token)) {
    writer_->drops.add(record.count, "it does not keep up with the cameras");
  }
}

// Cameras may be waiting for a reload, so only results of files are worth more than a moment.
void BackgroundSink::wait_while_it_writes() {
  const auto no_reason_to_wait = [this] {
    return thread_.idle() || shutting_down() || writer_->backlog.size().of_files == 0;
  };
  for (std::int64_t before = -1; before < writer_->delivered;) {
    before = writer_->delivered;
    wait_for(2s, no_reason_to_wait);
    if (no_reason_to_wait()) {
      break;
    }
  }
  thread_.wait_until_idle(300ms);
}

}  // namespace saccade::sink
