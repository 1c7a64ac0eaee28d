#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/named_list.h"
#include "config/document.h"
#include "server/api/twin_file.h"

namespace saccade::server {

constexpr int source_store_version = 1;
constexpr std::size_t source_store_limit = 32'000'000;

// A file with an entry for each source that the API added, or whose rules it saved.
// A change costs the same however many there are, because a large file is patched: a source that
// goes leaves spaces, and one that grows takes the spaces after it.
class SourceStore {
 public:
  using Entries = std::vector<config::Node>;

  SourceStore(const std::filesystem::path& state_folder, int shard_index,
              std::string_view stem = "sources");

  const std::filesystem::path& path() const { return file_.path(); }

  // Empty when there is no file. Throws Error when it is unreadable, damaged or too new.
  Entries read() const;

  // Changes the settings of that name, which are nothing for a source that is not there. It takes a
  // lock, since another process may share the file. The change is on the disk when this returns.
  // When anything throws, the file is as it was.
  void update(const std::string& name,
              const std::function<void(std::optional<config::Node>&)>& change);

 private:
  struct Line {
    std::string json;
    std::size_t offset = 0;
    std::size_t room = 0;  // For its JSON and the spaces after that.
  };
  using Patches = std::vector<TwinFile::Patch>;

  // Each changes the lines, and gives no patch when the file is due to be written whole.
  Patches append(const std::string& name, std::string json);
  Patches replace(Line& line, std::string json);
  Patches remove(const std::string& name);

  void write_whole();

  TwinFile file_;
  NamedList<Line> lines_;
  std::size_t slack_ = 0;    // The spaces that follow each line when it is first written.
  std::size_t vacated_ = 0;  // The bytes that removed lines have left blank.
};

}  // namespace saccade::server
