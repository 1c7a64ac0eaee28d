#include <gtest/gtest.h>

#include <algorithm>

#include "server/page/assets.h"
#include "server/page/evidence_files.h"
#include "sink/evidence/evidence_paths.h"
#include "support/temporary_folder.h"

namespace saccade::server::page {
namespace {

namespace fs = std::filesystem;

std::string header_of(const Response& response, const std::string& name) {
  const auto found = std::ranges::find(response.headers, name, &Pairs::value_type::first);
  return found == response.headers.end() ? "" : found->second;
}

TEST(PageAssets, AreSentOnceUntilTheyChange) {
  const Response first = serve_asset({.path = "/"}).value();
  EXPECT_TRUE(first.body.starts_with("<!doctype html>"));
  EXPECT_TRUE(header_of(first, "Content-Security-Policy").starts_with("default-src 'none';"));

  const Pairs known{{"if-none-match", header_of(first, "ETag")}};
  EXPECT_EQ(serve_asset({.path = "/", .headers = known})->status, 304);
  EXPECT_EQ(serve_asset({.path = "/js/main.js", .headers = known})->status, 200);
  EXPECT_FALSE(serve_asset({.path = "/js/../index.html"}));
}

class PageEvidence : public testing::Test {
 protected:
  static std::string path_for(const std::string& source) {
    return sink::evidence_path(source, {.id = "1", .rule = "gate"}, sink::EvidenceKind::clip);
  }

  int status_of(const std::string& path) const {
    try {
      return serve_evidence({.query = {{"path", path}}}, folder).status;
    } catch (const HttpError& error) {
      return error.status();
    }
  }

  TemporaryFolder root;
  const fs::path folder = root.path() / "evidence";
  const std::string clip = path_for("door");
};

TEST_F(PageEvidence, IsServedOnceItIsSaved) {
  const Request both{.query = {{"path", path_for("yard")}, {"path", clip}}};
  EXPECT_EQ(status_of(clip), 404);
  EXPECT_EQ(list_saved_evidence(both, folder).body, "{\"saved\":[]}\n");

  root.write("disk/" + clip, "video");
  fs::create_directory_symlink("disk", folder);
  const Response reply = serve_evidence({.query = {{"path", clip}}}, folder);
  EXPECT_EQ(reply.file, folder / clip);
  EXPECT_EQ(reply.content_type, "video/mp4");
  EXPECT_EQ(list_saved_evidence(both, folder).body, R"({"saved":[")" + clip + "\"]}\n");
}

TEST_F(PageEvidence, NothingElseIsServed) {
  const fs::path outside = root.write("outside/" + clip, "private");
  root.write("evidence/holiday.mp4", "private");
  for (const std::string& path : {"../outside/" + clip, outside.string(),
                                  std::string("holiday.mp4"), std::string("."), std::string()}) {
    EXPECT_EQ(status_of(path), 404) << path;
  }

  const fs::path parent = (folder / clip).parent_path();
  fs::create_directories(folder / clip);
  EXPECT_EQ(status_of(clip), 404);
  fs::remove(folder / clip);
  fs::create_symlink(outside, folder / clip);
  EXPECT_EQ(status_of(clip), 404);
  fs::remove_all(parent);
  fs::create_directory_symlink(outside.parent_path(), parent);
  EXPECT_EQ(status_of(clip), 404);
}

}  // namespace
}  // namespace saccade::server::page
