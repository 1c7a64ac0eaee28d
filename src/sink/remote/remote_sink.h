#pragma once

#include <memory>

#include "base/threads/task_thread.h"
#include "sink/factory.h"
#include "sink/records/formatting_sink.h"
#include "sink/remote/transport.h"

namespace saccade::sink {

class Drops;
class Sender;
class Spooler;

// A broker or a webhook. Records pass through a backlog in memory to one thread that appends them
// to a spool, and from there to another that sends them. So neither the disk nor the network can
// hold up the dispatcher's thread, and the network cannot keep a record from the disk.
// A daemon's opens even when neither its transport nor its spool can.
class RemoteSink : public FormattingSink {
 public:
  RemoteSink(const SinkOptions& options, const SinkContext& context,
             const std::filesystem::path& spool, std::unique_ptr<Transport> transport);
  ~RemoteSink() override;

  Turn turn() const override { return daemon_ ? Turn::last : Turn::spool; }
  std::optional<std::string> take_loss(const Source& source) override;
  void end(const SourceEnd& end) override;
  void flush() override;

  // A run of files waits as long as records are being confirmed, and throws if any were not.
  void close() override;

  std::optional<SinkStatus> status() const override;

 private:
  void take(const Record& record, const InFlightToken& token) override;
  void wait_for_delivery() const;
  bool all_delivered() const;
  std::string fault() const;
  void stop();
  void report_leftovers() const;

  const std::string name_;
  const std::filesystem::path folder_;
  const bool daemon_;
  const std::chrono::duration<double> max_wait_;
  const std::shared_ptr<Drops> drops_;
  const std::shared_ptr<Sender> sender_;
  const std::shared_ptr<Spooler> spooler_;
  TaskThread spooling_{std::chrono::milliseconds(0)};
  TaskThread sending_{std::chrono::milliseconds(0)};
  bool stopped_ = false;
};

}  // namespace saccade::sink
