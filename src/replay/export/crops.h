#pragma once

#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "config/config.h"
#include "replay/export/formats.h"
#include "video/image/snapshot.h"

namespace saccade::replay {

// Cuts each track's best box out of the file that it was found in.
class CropSaver final : public sink::Sink {
 public:
  // The sources must outlive it, and the config gives their privacy. A source whose file cannot be
  // used is logged and left out. Throws UsageError when that leaves no track.
  CropSaver(std::span<const ExportedSource> sources, const config::Config& config,
            std::filesystem::path folder);

  std::vector<std::filesystem::path> paths() const;

  // Decodes the frames, with no model. Under `privacy.blur` they would come out black, since
  // records lack the weak and unreported boxes that it covers too.
  void save_without_model();

  // So for that, run these through the pipeline, with this as its sink. Each gives one frame.
  std::vector<pipeline::SourceOptions> frames_to_analyse();

  bool needs_pictures() const override { return true; }
  void write(const result::FrameResult& result) override;
  void end(const result::SourceEnd& /*end*/) override {}

  // Throws Error unless every track has its crop.
  void check_complete() const;

 private:
  struct Crop {
    std::filesystem::path path;
    Box box;
  };

  struct WantedFrame {
    const SavedFrame* saved = nullptr;
    std::vector<Crop> crops;
  };

  struct File {
    pipeline::SourceOptions options;
    std::vector<WantedFrame> frames;  // In order.
  };

  void add_file(const ExportedSource& source, const config::Config& config);
  void decode_and_save(const File& file);
  void save(const WantedFrame& wanted, const result::FrameResult& result);

  const std::filesystem::path folder_;
  const std::vector<std::string> blur_;
  std::vector<File> files_;
  std::map<std::string, const WantedFrame*> by_source_;  // Of frames_to_analyse().
  std::size_t tracks_ = 0;
  std::size_t saved_ = 0;
  video::Snapshotter snapshotter_;
};

}  // namespace saccade::replay
