#include "sink/resume.h"

#include <algorithm>
#include <list>
#include <optional>

#include "base/error.h"
#include "base/log.h"
#include "sink/progress_file.h"
#include "sink/survey.h"

namespace saccade::sink {
namespace {

namespace fs = std::filesystem;

using Names = std::set<std::string>;
using Format = Survey::Format;

bool is_missing(const fs::path& path) {
  std::error_code fault;
  return fs::status(path, fault).type() == fs::file_type::not_found;
}

// One sink's file, with its progress file if it has one.
class Archive {
 public:
  Archive(const SinkOptions& options, const std::string& model_sha256)
      : path_(options.path),
        format_(options.is_csv() ? Format::csv : Format::json_lines),
        records_(path_, format_, model_sha256) {
    const fs::path progress = progress_path(path_);
    if (tells_progress(options)) {
      if (!is_missing(progress) || (!records_.is_empty() && !records_.starts_with_run())) {
        records_.refuse("it was not written with the types of record that this sink takes");
      }
      find_finished_in_records();
    } else if (!is_missing(progress)) {
      progress_.emplace(progress, Format::json_lines, model_sha256);
      find_finished_in_progress();
    } else if (!records_.groups().empty()) {
      records_.refuse(
          fmt::format("{}, which says what is finished, is missing", progress.string()));
    }
  }

  const fs::path& path() const { return path_; }

  // Sources whose lines cannot be told apart are one set, and stay or go together.
  const std::vector<Names>& finished() const { return finished_; }

  // The run's model has been compared already.
  void check_models(const Names& names, const ModelLookup& model_of) const {
    for (const auto& [spelling, group] : (progress_ ? *progress_ : records_).groups()) {
      // Names that share a group share its record of the model, which is then not to be trusted.
      const bool stays = group.done.size() == 1 && names.contains(*group.done.begin());
      const Model* now = stays ? model_of(*group.done.begin()) : nullptr;
      if (now != nullptr && group.model_sha256 != (now->is_extra ? now->sha256 : "")) {
        records_.refuse(fmt::format(
            "{} was analysed with another model, {}; use that one for it, or another output",
            *group.done.begin(), group.model_name.empty() ? "the run's" : group.model_name));
      }
    }
  }

  // A further one spoils nothing: it has a key of its own, and may be meant for new sources.
  void check_classifiers(const Tags& now) const {
    const Survey::Classifiers& earlier = (progress_ ? *progress_ : records_).classifiers();
    for (const auto& classifier : earlier) {
      if (std::ranges::find(now, classifier) == now.end()) {
        records_.refuse(fmt::format(
            "it was written with the classifier {}, which is gone or has another file now; use "
            "that one, or another output",
            classifier.first));
      }
    }
  }

  void keep_only(const Names& names) const {
    if (progress_) {
      progress_->keep_only(spellings(Format::json_lines, names));
    }
    records_.keep_only(spellings(format_, names));
  }

 private:
  static std::set<std::string, std::less<>> spellings(Format format, const Names& names) {
    std::set<std::string, std::less<>> spelt;
    for (const std::string& name : names) {
      spelt.insert(Survey::spelling(format, name));
    }
    return spelt;
  }

  // Counting finds what a loss of power or an editor took from the middle.
  void find_finished_in_records() {
    for (const auto& [spelling, group] : records_.groups()) {
      if (!group.failed && !group.done.empty() && group.claimed == group.frames) {
        finished_.push_back(group.done);
      }
    }
  }

  void find_finished_in_progress() {
    for (const auto& [spelling, claim] : progress_->groups()) {
      if (claim.done.empty()) {
        continue;
      }
      const auto group = records_.groups().find(Survey::spelling(format_, *claim.done.begin()));
      if (claim.claimed == (group == records_.groups().end() ? 0 : group->second.lines)) {
        finished_.push_back(claim.done);
      }
    }
  }

  fs::path path_;
  Format format_;
  Survey records_;
  std::optional<Survey> progress_;
  std::vector<Names> finished_;
};

void check_resumable(std::span<const SinkOptions> sinks) {
  if (std::all_of(sinks.begin(), sinks.end(), std::mem_fn(&SinkOptions::is_remote))) {
    throw UsageError(
        "--resume needs a file to learn what is finished: use -o FILE, or a file sink");
  }
  for (const SinkOptions& sink : sinks) {
    std::error_code fault;
    if (sink.type == SinkOptions::Type::standard_output) {
      throw UsageError("--resume cannot take back what went to standard output: use -o FILE");
    }
    if (sink.rotation.enabled()) {
      throw UsageError(fmt::format("{}: cannot resume a file that rotates", sink.path.string()));
    }
    if (fs::exists(sink.path, fault) && !fs::is_regular_file(sink.path, fault)) {
      throw UsageError(
          fmt::format("{}: cannot resume: it is not a plain file", sink.path.string()));
    }
  }
}

Names finished_everywhere(const std::list<Archive>& archives) {
  Names common;
  for (const Names& names : archives.front().finished()) {
    common.insert(names.begin(), names.end());
  }
  for (std::size_t before = 0; before != common.size();) {
    before = common.size();
    for (const Archive& archive : archives) {
      Names kept;
      for (const Names& names : archive.finished()) {
        const auto is_common = [&](const std::string& name) { return common.contains(name); };
        if (std::all_of(names.begin(), names.end(), is_common)) {
          kept.insert(names.begin(), names.end());
        }
      }
      common = std::move(kept);
    }
  }
  return common;
}

// A new output would make every source unfinished, and so empty the others.
void check_nothing_is_finished(const std::list<Archive>& archives, const fs::path& missing) {
  for (const Archive& archive : archives) {
    if (!archive.finished().empty()) {
      throw UsageError(
          fmt::format("{}: cannot resume: it does not exist, though {} has finished "
                      "sources; leave that sink out, or start again without --resume",
                      missing.string(), archive.path().string()));
    }
  }
}

}  // namespace

Names prepare_resume(std::span<const SinkOptions> sinks, const RunInfo& run,
                     const ModelLookup& model_of) {
  check_resumable(sinks);
  std::list<Archive> archives;
  std::vector<fs::path> missing;
  for (const SinkOptions& sink : sinks) {
    if (sink.is_remote()) {
      log::info("{}: sources that run again will send their records again, with new ids",
                sink_name(sink));
    } else if (is_missing(sink.path)) {
      missing.push_back(sink.path);
    } else {
      archives.emplace_back(sink, run.model_sha256);
    }
  }
  for (const fs::path& path : missing) {
    check_nothing_is_finished(archives, path);
    remove_progress_file(path);
  }
  Names finished = archives.empty() ? Names{} : finished_everywhere(archives);
  for (const Archive& archive : archives) {
    archive.check_classifiers(run.classifiers);
    if (model_of) {
      archive.check_models(finished, model_of);
    }
  }
  for (const Archive& archive : archives) {
    archive.keep_only(finished);
  }
  return finished;
}

}  // namespace saccade::sink
