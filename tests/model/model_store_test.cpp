#include "model/store/model_store.h"

#include <gmock/gmock.h>

#include <cstdlib>
#include <future>
#include <optional>

#include "base/encoding/sha256.h"
#include "base/files.h"
#include "base/secrets/secrets.h"
#include "model/store/download.h"
#include "support/http_server.h"
#include "support/temporary_folder.h"

namespace saccade::model {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::ThrowsMessage;

std::string weights() {
  std::string bytes(200'000, 'w');
  return bytes;
}

std::string answer(const std::string& target) {
  std::string whole = HttpServer::reply(200, weights());
  if (target.ends_with("/good")) {
    return whole;
  }
  if (target == "/moved") {
    return HttpServer::reply(302, "see elsewhere", "Location: /good\r\n");
  }
  if (target == "/altered") {
    return HttpServer::reply(200, weights().replace(999, 1, "!"));
  }
  if (target == "/long") {
    return HttpServer::reply(200, weights() + "more");
  }
  if (target == "/portal") {
    return HttpServer::reply(200, "<html>Sign in</html>");
  }
  if (target == "/cut") {
    return whole.substr(0, whole.size() / 2);
  }
  return target == "/silent" ? "" : HttpServer::reply(404, "");
}

// Sets or removes an environment variable for as long as it lives.
class Variable {
 public:
  Variable(const char* name, const std::optional<std::string>& value) : name_(name) {
    if (const char* before = std::getenv(name)) {
      before_ = before;
    }
    assign(value);
  }
  ~Variable() { assign(before_); }
  Variable(const Variable&) = delete;
  Variable& operator=(const Variable&) = delete;

 private:
  void assign(const std::optional<std::string>& value) const {
    value ? setenv(name_, value->c_str(), 1) : unsetenv(name_);
  }

  const char* name_;
  std::optional<std::string> before_;
};

class Store : public ::testing::Test {
 protected:
  static CatalogEntry entry(const std::string& name, std::vector<std::string> urls) {
    return {.name = name,
            .family = "yolox",
            .file = name + ".onnx",
            .bytes = weights().size(),
            .sha256 = sha256(weights()),
            .urls = std::move(urls)};
  }

  ModelStore store_with_urls(std::vector<std::string> urls) const {
    return {{.entries = {entry("first", std::move(urls)), entry("second", {server.url("/2/good")})},
             .default_name = "first",
             .fallback_name = "second"},
            folder.path()};
  }

  ModelStore store(const std::string& path) const { return store_with_urls({server.url(path)}); }

  std::vector<std::string> files_besides_locks() const {
    std::vector<std::string> names;
    for (const fs::directory_entry& file : fs::directory_iterator(folder.path())) {
      if (file.path().extension() != ".lock") {
        names.push_back(file.path().filename().string());
      }
    }
    return names;
  }

  static std::string contents(const FetchedModel& model) { return read_file(model.path, 1 << 20); }

  Variable no_proxy{"no_proxy", "*"};
  HttpServer server{answer};
  TemporaryFolder folder;
};

TEST_F(Store, DownloadsOnceAndFollowsRedirects) {
  const FetchedModel model = store("/moved").fetch("First");
  EXPECT_EQ(model.name, "first");
  EXPECT_EQ(model.family, "yolox");
  EXPECT_EQ(contents(model), weights());
  EXPECT_EQ(store("/moved").fetch("first").path, model.path);
  EXPECT_THAT(server.targets(), ElementsAre("/moved", "/good"));
}

TEST_F(Store, KeepsNothingOfABadDownloadAndNamesTheCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"/absent", "HTTP status 404"},
      {"/altered", "the checksum is"},
      {"/long", "more than 200000 bytes"},
      {"/portal", "sent 20 bytes, not 200000"},
      {"/cut", "partial file"}};
  for (const auto& bad : cases) {
    EXPECT_THAT(
        [&] { store(bad.first).fetch("first"); },
        ThrowsMessage<UsageError>(AllOf(HasSubstr(bad.second), HasSubstr(server.url(bad.first)),
                                        HasSubstr((folder.path() / "first.onnx").string()))));
    EXPECT_THAT(files_besides_locks(), IsEmpty());
  }
}

TEST_F(Store, TriesEachMirrorInTurn) {
  const ModelStore mirrored =
      store_with_urls({server.url("/cut"), server.url("/good"), server.url("/unused")});
  EXPECT_EQ(contents(mirrored.fetch("first")), weights());
  EXPECT_THAT(server.targets(), ElementsAre("/cut", "/good"));
}

TEST_F(Store, UsesAFilePutThereByHand) {
  write_file_atomically(folder.path() / "first.onnx", weights());
  EXPECT_EQ(contents(store("/absent").fetch("first")), weights());
  EXPECT_THAT(server.targets(), IsEmpty());
}

TEST_F(Store, ReplacesADamagedFile) {
  for (const std::string& damaged : {weights().substr(1), weights().replace(5, 1, "!")}) {
    write_file_atomically(folder.path() / "first.onnx", damaged);
    EXPECT_THROW(store("/absent").fetch("first"), UsageError);
    EXPECT_EQ(contents(store("/good").fetch("first")), weights());
  }
}

TEST_F(Store, RemovesWhatAKilledDownloadLeft) {
  write_file_atomically(folder.path() / "first.onnx.0badf00d.partial", "ww");
  store("/good").fetch("first");
  EXPECT_THAT(files_besides_locks(), ElementsAre("first.onnx"));
}

TEST_F(Store, SharesOneDownloadAmongSimultaneousFetches) {
  std::vector<std::future<FetchedModel>> fetches(8);
  for (auto& fetch : fetches) {
    fetch = std::async(std::launch::async, [&] { return store("/good").fetch("first"); });
  }
  for (auto& fetch : fetches) {
    EXPECT_EQ(contents(fetch.get()), weights());
  }
  EXPECT_THAT(server.targets(), ElementsAre("/good"));
}

TEST_F(Store, PrefersTheDefaultEvenWhenTheFallbackIsCached) {
  store("/good").fetch("second");
  EXPECT_EQ(store("/good").fetch("").name, "first");
}

TEST_F(Store, FallsBackAndLeavesTheDefaultsServerAloneForADay) {
  EXPECT_EQ(store("/absent").fetch("").name, "second");
  EXPECT_EQ(store("/good").fetch("").name, "second");
  EXPECT_THAT(server.targets(), ElementsAre("/absent", "/2/good"));

  fs::last_write_time(folder.path() / "first.onnx.unavailable",
                      fs::file_time_type::clock::now() - std::chrono::hours(25));
  EXPECT_EQ(store("/good").fetch("").name, "first");
}

TEST_F(Store, ReturnsToTheDefaultOnceItIsFetchedByName) {
  store("/absent").fetch("");
  store("/good").fetch("first");
  EXPECT_EQ(store("/absent").fetch("").name, "first");
}

TEST_F(Store, GoesThroughAProxyNamedInEitherCase) {
  const HttpServer proxy(answer);
  const Variable no_exceptions("no_proxy", std::nullopt);
  const Variable no_upper_exceptions("NO_PROXY", std::nullopt);
  const Variable no_other_proxy("http_proxy", std::nullopt);
  for (const char* name : {"http_proxy", "HTTP_PROXY"}) {
    const Variable variable(name, proxy.url());
    fs::remove(store("/good").fetch("first").path);
  }
  EXPECT_THAT(proxy.targets(), ElementsAre(server.url("/good"), server.url("/good")));
  EXPECT_THAT(server.targets(), IsEmpty());
}

TEST_F(Store, GivesUpOnAServerThatSaysNothing) {
  const Download request{.url = server.url("/silent"),
                         .path = folder.path() / "file",
                         .bytes = 1,
                         .stall_timeout = std::chrono::seconds(1)};
  EXPECT_THAT([&] { download(request); }, ThrowsMessage<DownloadError>(HasSubstr("Timeout")));
}

TEST_F(Store, SaysWhenTheFolderCannotBeWritten) {
  write_file_atomically(folder.path() / "file", "");
  const ModelStore blocked(store("/good").catalog(), folder.path() / "file" / "models");
  EXPECT_THAT([&] { blocked.fetch("first"); },
              ThrowsMessage<UsageError>(AllOf(HasSubstr("cannot write"), Not(HasSubstr("http")))));
}

TEST(Endpoint, ReplacesOnlyHuggingFacesAddress) {
  const Variable endpoint("HF_ENDPOINT", "https://mirror.example/hub/");
  EXPECT_EQ(redirect_to_endpoint("https://huggingface.co/a/b"), "https://mirror.example/hub/a/b");
  EXPECT_EQ(redirect_to_endpoint("https://github.com/a/b"), "https://github.com/a/b");
}

TEST(Endpoint, IsShownWithoutItsCredentialsEvenWithNoScheme) {
  const Variable endpoint("HF_ENDPOINT", "me:se//cret@host");
  EXPECT_EQ(without_credentials(redirect_to_endpoint("https://huggingface.co/a")), "http://host/a");
}

}  // namespace
}  // namespace saccade::model
