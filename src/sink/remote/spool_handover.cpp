#include "sink/remote/spool_handover.h"

#include <algorithm>
#include <fstream>
#include <optional>

#include "base/encoding/sha256.h"
#include "base/error.h"
#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "base/threads/wait_for.h"
#include "sink/remote/address.h"
#include "sink/remote/spool_files.h"
#include "sink/sink_types.h"

namespace saccade::sink {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t hash_digits = 8;

// What may be kept about a sink. The parts of its URL are hashed, since any may be the secret.
struct Identity {
  std::string name;
  std::string destination;  // The name that it has unless one is set.
  std::string host;         // These two are empty when only its spool's folder tells of it.
  std::string route;        // A webhook's path, or a topic.

  bool is_named() const { return name != destination; }
  std::string type() const { return destination.substr(0, destination.find('-')); }

  friend bool operator==(const Identity&, const Identity&) = default;
};

using Identities = std::vector<Identity>;

fs::path list_path(const fs::path& state_folder) {
  return state_folder / "remote-sinks.csv";
}

Identity identify(const SinkOptions& options) {
  const auto hash = [](const std::string& text) { return sha256(text).substr(0, hash_digits); };
  SinkOptions unnamed = options;
  unnamed.name.clear();
  const RemoteOptions& remote = options.remote;
  const Address address = parse_address(remote.url.reveal()).value_or(Address{});
  return {sink_name(options), sink_name(unnamed), hash(lower_case(address.host) + remote.brokers),
          hash(type_of(options).route(remote))};
}

Identities identify(std::span<const SinkOptions> sinks) {
  Identities identities;
  for (const SinkOptions& options : sinks) {
    if (options.is_remote()) {
      identities.push_back(identify(options));
    }
  }
  return identities;
}

std::optional<Identities> read_list(const fs::path& state_folder) {
  std::ifstream file(list_path(state_folder));
  Identities listed;
  for (Identity one; std::getline(file, one.name, ',') &&
                     std::getline(file, one.destination, ',') &&
                     std::getline(file, one.host, ',') && std::getline(file, one.route);) {
    listed.push_back(one);
  }
  return file.is_open() ? std::optional(listed) : std::nullopt;
}

void write_list(const Identities& identities, const fs::path& state_folder) {
  std::string text;
  for (const Identity& one : identities) {
    text += fmt::format("{},{},{},{}\n", one.name, one.destination, one.host, one.route);
  }
  write_file_atomically(list_path(state_folder), text);
}

// Without a list, any spool whose name is a type and a hash may be of a sink that ran last.
Identities infer_list(const fs::path& state_folder) {
  Identities inferred;
  for (const fs::path& folder : spool_files::list_folders(spools_folder(state_folder))) {
    const std::string name = folder.filename();
    const std::string hash = name.substr(name.find('-') + 1);
    if (hash.size() == hash_digits && hash.find_first_not_of("0123456789abcdef") == hash.npos) {
      inferred.push_back({name, name});
    }
  }
  return inferred;
}

Identities without(Identities all, const Identities& others) {
  std::erase_if(all, [&](const Identity& one) {
    return std::ranges::count(others, one.name, &Identity::name) > 0;
  });
  return all;
}

bool is_renamed(const Identity& before, const Identity& after) {
  return before.destination == after.destination;
}

// A name that is set says which sink it is, and a correction leaves the host or the route alone.
bool is_corrected(const Identity& before, const Identity& after) {
  return !before.is_named() && !after.is_named() && before.type() == after.type() &&
         (before.host.empty() || before.host == after.host || before.route == after.route);
}

bool keeps_route(const Identity& before, const Identity& after) {
  return is_corrected(before, after) && before.route == after.route;
}

bool keeps_host_and_route(const Identity& before, const Identity& after) {
  return keeps_route(before, after) && before.host == after.host;
}

// Takes out the pairs in which each matches the other and no third.
void pair_off(Identities& gone, Identities& come, bool (*matches)(const Identity&, const Identity&),
              std::vector<Handover>& handovers) {
  Identities paired;
  for (const Identity& before : gone) {
    const auto follows = [&](const Identity& after) { return matches(before, after); };
    const auto heir = std::ranges::find_if(come, follows);
    const auto precedes = [&](const Identity& other) { return matches(other, *heir); };
    if (std::ranges::count_if(come, follows) == 1 && std::ranges::count_if(gone, precedes) == 1) {
      handovers.push_back({before.name, heir->name});
      paired.insert(paired.end(), {before, *heir});
    }
  }
  gone = without(gone, paired);
  come = without(come, paired);
}

fs::path free_annex(const fs::path& spool) {
  int number = 1;
  while (fs::exists(fs::symlink_status(spool_files::annex_path(spool, number)))) {
    ++number;
  }
  return spool_files::annex_path(spool, number);
}

// Where the sink has a spool already, this one becomes an annex. One that is in use cannot move, so
// the annex is a link to it, and the sink takes its records as soon as it is free.
void hand_over(const Handover& handover, const fs::path& spools) {
  const fs::path to = spools / handover.to;
  // After a reload the sink that had it is letting go, and its records should stay ahead.
  wait_for(std::chrono::milliseconds(500),
           [&] { return !spool_files::is_in_use(spools / handover.from); });
  for (const fs::path& folder : spool_files::list_folders(spools)) {
    if (spool_files::owner_of(folder) != handover.from) {
      continue;
    }
    const std::string name = folder.filename();
    if (fs::is_symlink(folder)) {
      fs::rename(folder, free_annex(to));
    } else if (spool_files::is_in_use(folder)) {
      fs::create_directory_symlink(name, free_annex(to));
      log::info("{}: takes over the spool {} once it is free", handover.to, name);
    } else {
      fs::rename(folder, fs::exists(to) ? free_annex(to) : to);
      log::info("{}: takes over the spool {}", handover.to, name);
    }
  }
}

// A sink that starts again has not gone after all.
void cancel_handovers_from(const Identities& sinks, const fs::path& spools) {
  for (const fs::path& folder : spool_files::list_folders(spools)) {
    std::error_code no_link;
    const std::string owner = spool_files::owner_of(fs::read_symlink(folder, no_link));
    if (!no_link && spool_files::owner_of(folder) != folder.filename() &&
        std::ranges::count(sinks, owner, &Identity::name) > 0) {
      fs::remove(folder, no_link);
    }
  }
}

}  // namespace

fs::path spools_folder(const fs::path& state_folder) {
  return state_folder / "spools";
}

std::vector<Handover> plan_handovers(std::span<const SinkOptions> sinks,
                                     const fs::path& state_folder) {
  const Identities inferred = infer_list(state_folder);
  const Identities before = read_list(state_folder).value_or(inferred);
  const Identities after = identify(sinks);
  std::vector<Handover> handovers;
  Identities gone = without(before, after);
  Identities come = without(after, before);
  pair_off(gone, come, is_renamed, handovers);
  // One that has a spool has run before, perhaps beside the one that is gone.
  come = without(come, inferred);
  for (const auto matches : {keeps_host_and_route, keeps_route, is_corrected}) {
    pair_off(gone, come, matches, handovers);
  }
  return handovers;
}

void hand_over_spools(std::span<const SinkOptions> sinks, const SinkContext& context) {
  const fs::path& state_folder = context.state_folder;
  const fs::path spools = spools_folder(state_folder);
  const Identities now = identify(sinks);
  cancel_handovers_from(now, spools);
  for (const Handover& handover : plan_handovers(sinks, state_folder)) {
    try {
      hand_over(handover, spools);
    } catch (const fs::filesystem_error& error) {
      log::warning("{}: cannot take over the spool {}: {}", handover.to,
                   (spools / handover.from).string(), error.code().message());
    }
  }
  // A run of files with no remote sink, as with `-o`, does not mean that they are gone for good.
  const bool matters =
      !now.empty() || (context.daemon && !spool_files::list_folders(spools).empty());
  if (matters && now != read_list(state_folder)) {
    try {
      write_list(now, state_folder);
    } catch (const Error& error) {
      log::debug("{}", error.what());  // The sinks report a state folder that cannot be written.
    }
  }
}

}  // namespace saccade::sink
