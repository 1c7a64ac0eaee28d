#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "app/check/check.h"
#include "base/error.h"
#include "base/files.h"
#include "server/http/port.h"
#include "sink/remote/spool_files.h"
#include "sink/remote/spool_handover.h"
#include "sink/remote/stranded_spools.h"
#include "sink/remote/tls_files.h"
#include "sink/sink_types.h"

namespace saccade::app {
namespace {

namespace fs = std::filesystem;
using Kind = Finding::Kind;

enum class Entry { file, folder };

// The errno with which writing there would fail, or 0. Missing folders will be made.
int write_fault(const fs::path& path, Entry entry) {
  std::error_code unknown;
  const bool is_folder = fs::is_directory(path, unknown);
  if (entry == Entry::file && (is_folder || !path.has_filename())) {
    return EISDIR;
  }
  if (entry == Entry::folder && !is_folder && fs::exists(path, unknown)) {
    return ENOTDIR;
  }
  fs::path nearest = fs::absolute(path, unknown);
  while (access(nearest.c_str(), W_OK) != 0) {
    if (errno != ENOENT || !nearest.has_relative_path()) {
      return errno;
    }
    nearest = nearest.parent_path();
  }
  return 0;
}

void check_place(const std::string& subject, const fs::path& path, Entry entry,
                 std::string_view setting, CheckReport& report) {
  if (const int fault = write_fault(path, entry); fault != 0) {
    report.add({Kind::failure, subject,
                fmt::format("cannot write {}: {}; let this user write there, or change {}",
                            path.string(), system_message(fault), setting)});
  } else {
    report.fine(subject, path.string() + " can be written");
  }
}

void check_remote(const sink::SinkOptions& options, CheckReport& report) {
  const std::string subject = "sink " + sink::sink_name(options);
  if (const std::optional<std::string> problem = sink::tls_file_problem(options.remote)) {
    report.add({Kind::failure, subject, *problem});
  } else {
    report.fine(subject, "not contacted; its records wait in a spool whenever it is down");
  }
  if (const std::string caution = sink::type_of(options).caution(options.remote);
      !caution.empty()) {
    report.warn(subject, caution);
  }
}

void check_spools(std::span<const sink::SinkOptions> sinks, const fs::path& state,
                  CheckReport& report) {
  const std::vector<sink::Handover> handovers = sink::plan_handovers(sinks, state);
  for (const sink::StrandedSpool& spool : sink::find_stranded_spools(sinks, state)) {
    const auto handover = std::ranges::find(handovers, sink::spool_files::owner_of(spool.folder),
                                            &sink::Handover::from);
    if (handover == handovers.end()) {
      report.warn("spool", spool.describe());
    } else {
      report.fine("spool", fmt::format("{} will take over {}, and deliver its records",
                                       handover->to, spool.folder.string()));
    }
  }
}

}  // namespace

void check_outputs(const config::Flags& flags, const RunPlan& plan, CheckReport& report) {
  const config::Config& config = plan.config;
  for (const sink::SinkOptions& options : config.sinks) {
    if (options.is_remote()) {
      check_remote(options, report);
    } else if (!options.path.empty()) {
      check_place("output", options.path, Entry::file, "the path", report);
    }
  }
  if (!plan.videos.empty()) {
    check_place("annotate", plan.videos.begin()->second, Entry::file, "annotate", report);
  }
  const fs::path state = config::find_state_folder(config, flags);
  if (plan.serves_http || (plan.has_cameras && config.history.enabled) ||
      std::ranges::any_of(config.sinks, &sink::SinkOptions::is_remote)) {
    check_place("state folder", state, Entry::folder, "state_folder", report);
  }
  check_spools(config.sinks, state, report);
  const auto saves_evidence = [](const pipeline::SourceOptions& source) {
    return sink::evidence_wanted(source.rules) != result::Evidence{};
  };
  if (std::ranges::any_of(config.sources, saves_evidence)) {
    check_place("evidence", sink::evidence_folder(config.evidence, state), Entry::folder,
                "evidence.folder", report);
  }
}

void check_http(const config::HttpOptions& options, CheckReport& report) {
  try {
    const server::Port port = server::open_port(options.host, options.port);
    report.fine("http", options.port == 0 ? "it will take any free port" : port.url + " is free");
  } catch (const Error& error) {
    const bool optional = options.mode == config::HttpOptions::Mode::automatic;
    report.add({optional ? Kind::warning : Kind::refusal, "http",
                fmt::format("{} (beside a running Saccade, check with --set http.listen=off)",
                            error.what())});
  }
  if (!config::is_loopback(options.host) && options.token.empty()) {
    report.warn("http", "whoever reaches it can watch and change the cameras; set http.token");
  }
}

}  // namespace saccade::app
