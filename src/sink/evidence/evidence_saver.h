#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "sink/evidence/evidence.h"
#include "video/packets/packet_feed.h"

namespace saccade::sink {

// Makes and writes evidence on three threads, and accounts for each file. One scales frames, so
// that they go back to their pool soon; one draws and encodes; one alone touches the disk. Only
// close() waits, and only it throws.
class EvidenceSaver {
 public:
  EvidenceSaver(const EvidenceOptions& options, const std::filesystem::path& folder);
  ~EvidenceSaver();
  EvidenceSaver(const EvidenceSaver&) = delete;
  EvidenceSaver& operator=(const EvidenceSaver&) = delete;

  // Call it for each file when it is named. Each is then saved or lost.
  void expect_file();

  // One for each different `picture` among the result's events.
  void save_pictures(const FrameResult& result);

  void save_clip(const std::shared_ptr<const Source>& source, const InFlightToken& token,
                 const std::string& path, std::vector<video::SharedPacket> packets);

  // Keeps a file's hold until all that was asked for so far is saved or lost.
  void hold_until_saved(const InFlightToken& token);

  std::optional<std::string> take_loss(const Source& source);

  // Waits for all the work, but for less than half a second once the process is shutting down.
  // Throws Error when some of a file's evidence could not be saved.
  void close();

  // Safe on any thread.
  SinkStatus status() const;

 private:
  class Tally;
  class Stages;

  std::shared_ptr<Stages> stages_;
};

}  // namespace saccade::sink
