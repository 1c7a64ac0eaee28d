#include "sink/resume/resume.h"

#include <algorithm>

#include "base/encoding/json.h"
#include "base/error.h"
#include "base/log.h"
#include "sink/resume/earlier_output.h"
#include "sink/resume/progress_file.h"

namespace saccade::sink {
namespace {

namespace fs = std::filesystem;

void check_resumable(std::span<const SinkOptions> sinks) {
  if (std::all_of(sinks.begin(), sinks.end(), std::mem_fn(&SinkOptions::is_remote))) {
    throw UsageError(
        "--resume needs a file to learn what is finished: use -o FILE, or a file sink");
  }
  for (const SinkOptions& sink : sinks) {
    std::error_code fault;
    if (sink.is_standard_output()) {
      throw UsageError("--resume cannot take back what went to standard output: use -o FILE");
    }
    if (sink.rotation.enabled() || (!sink.is_remote() && !parts_from_files(sink.path).empty())) {
      throw UsageError(fmt::format("{}: cannot resume a file that rotates", sink.path.string()));
    }
    if (fs::exists(sink.path, fault) && !fs::is_regular_file(sink.path, fault)) {
      throw UsageError(
          fmt::format("{}: cannot resume: it is not a plain file", sink.path.string()));
    }
  }
}

// A new output would make every source unfinished, and so empty the others.
void check_nothing_is_finished(const Archive& archive, const fs::path& missing) {
  for (const auto& [name, entry] : archive.sources()) {
    if (entry.finished) {
      throw UsageError(fmt::format(
          "{}: cannot resume: it does not exist, though {} has finished "
          "sources; leave that sink out, or start again with --overwrite in place of --resume",
          missing.string(), archive.path().string()));
    }
  }
}

bool has_other_size(std::span<const OutputScan::Group* const> ends, const Origin& now) {
  return std::ranges::any_of(ends, [&](const OutputScan::Group* end) {
    return end->origin.size && now.size && end->origin.size != now.size;
  });
}

}  // namespace

Resumption::Resumption(std::span<const SinkOptions> sinks, const RunInfo& run,
                       const Origins& origins, const ModelLookup& model_of) {
  check_resumable(sinks);
  open_archives(sinks, run, origins.settings);
  for (const Archive& archive : archives_) {
    if (!missing_.empty()) {
      check_nothing_is_finished(archive, missing_.front());
    }
    for (const auto& [name, entry] : archive.sources()) {
      Earlier& earlier = earlier_[name];
      earlier.finished_in += entry.finished ? 1 : 0;
      earlier.has_results |= entry.has_results;
      if (entry.end != nullptr) {
        earlier.ends.push_back(entry.end);
      }
    }
  }
  match(origins);
  for (const auto& [name, earlier] : earlier_) {
    if (earlier.name_now.empty() || earlier.finished_in < archives_.size()) {
      continue;
    }
    const Origin& now = origins.sources.at(earlier.name_now);
    if (!has_other_size(earlier.ends, now)) {
      check_unchanged(earlier, now, model_of ? model_of(earlier.name_now) : nullptr);
      finished_.insert(earlier.name_now);
    }
  }
}

Resumption::Names Resumption::remove_unfinished(
    const std::function<bool(const std::string& source)>& can_run) {
  Names staying;
  Names stuck;
  for (const auto& [name, earlier] : earlier_) {
    const bool was_finished = earlier.finished_in == archives_.size();
    if (earlier.name_now.empty() ? was_finished : finished_.contains(earlier.name_now)) {
      staying.insert(name);
    } else if (earlier.name_now.empty()) {
      if (!may_run_under_another_name(name, earlier)) {
        log::warning("{} is unfinished, and not among the sources; its records stay", name);
        staying.insert(name);
      }
    } else if (earlier.has_results && !can_run(earlier.name_now)) {
      log::warning("{} cannot run again; its earlier records stay", earlier.name_now);
      staying.insert(name);
      stuck.insert(earlier.name_now);
    } else if (was_finished) {
      log::info("{} has changed its size, and runs again", earlier.name_now);
    }
  }
  for (const fs::path& path : missing_) {
    remove_progress_file(path);
  }
  for (const Archive& archive : archives_) {
    archive.keep_only(staying);
  }
  earlier_.clear();
  archives_.clear();
  return stuck;
}

void Resumption::open_archives(std::span<const SinkOptions> sinks, const RunInfo& run,
                               const Settings& settings) {
  for (const SinkOptions& sink : sinks) {
    std::error_code fault;
    if (sink.is_remote()) {
      log::info("{}: sources that run again will send their records again, with new ids",
                sink_name(sink));
    } else if (fs::status(sink.path, fault).type() == fs::file_type::not_found) {
      missing_.push_back(sink.path);
    } else {
      archives_.emplace_back(sink, run, settings);
    }
  }
}

// Names come first, so that no source adds its records to those of another with the same name.
void Resumption::match(const Origins& origins) {
  std::multimap<std::string, std::string> unmatched;  // Names, by their paths.
  for (const auto& [name, origin] : origins.sources) {
    if (const auto found = earlier_.find(name); found != earlier_.end()) {
      found->second.name_now = name;
    } else {
      unmatched.emplace(valid_utf8(origin.path), name);
    }
  }
  for (auto& [name, earlier] : earlier_) {
    if (!earlier.name_now.empty() || unmatched.empty()) {
      continue;
    }
    // Where no path was recorded, the name is most often one.
    const bool has_path = !earlier.ends.empty() && !earlier.ends.front()->origin.path.empty();
    const std::string path = resolved_path(has_path ? earlier.ends.front()->origin.path : name);
    if (const auto found = unmatched.find(path); found != unmatched.end()) {
      earlier.name_now = found->second;
      unmatched.erase(found);
    }
  }
  for (const auto& [path, name] : unmatched) {
    new_paths_.insert(path);
    new_paths_.insert((fs::current_path() / name).lexically_normal());
  }
}

// The run's own model and settings have been compared already.
void Resumption::check_unchanged(const Earlier& earlier, const Origin& now,
                                 const ModelInfo* model) const {
  auto archive = archives_.begin();
  for (const OutputScan::Group* end : earlier.ends) {
    if (model != nullptr && end->model_sha256 != (model->is_extra ? model->sha256 : "")) {
      archive->refuse(fmt::format(
          "{} was analysed with another model, {}; use that one for it, or another output",
          earlier.name_now, end->model_name.empty() ? "the run's" : end->model_name));
    }
    const bool are_known = end->origin.settings && now.settings;
    if (const auto change =
            are_known ? describe_change(*end->origin.settings, *now.settings) : std::nullopt) {
      archive->refuse(
          fmt::format("for {}, {}, which changes results; set it back, or start again with "
                      "--overwrite in place of --resume",
                      earlier.name_now, *change));
    }
    ++archive;
  }
}

// A source that was cut short has no last record to give its path. If its records stayed while it
// ran under another name, its first frames would count twice.
bool Resumption::may_run_under_another_name(const std::string& name, const Earlier& earlier) const {
  const auto is_among_new = [&](const fs::path& path) {
    if (std::error_code absent; path.is_absolute() || fs::exists(path, absent)) {
      return new_paths_.contains(resolved_path(path));
    }
    // It was named from another working folder, so only the end of its path is known.
    std::string end;
    for (const fs::path& part : path.lexically_normal()) {
      end += part == ".." ? "" : "/" + part.string();
    }
    return !end.empty() &&
           std::ranges::any_of(new_paths_, [&](const auto& now) { return now.ends_with(end); });
  };
  return earlier.ends.empty() &&
         (is_among_new(name) || is_among_new(name.substr(0, name.rfind('#'))));
}

}  // namespace saccade::sink
