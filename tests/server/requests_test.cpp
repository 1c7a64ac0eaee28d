#include <gtest/gtest.h>

#include "base/encoding/percent_encoding.h"
#include "server/api/event_hub.h"
#include "server/http/guard.h"
#include "support/temporary_folder.h"

namespace saccade::server {
namespace {

using namespace std::chrono_literals;

bool passes(const std::function<void()>& check) {
  try {
    check();
  } catch (const HttpError&) {
    return false;
  }
  return true;
}

TEST(Target, DecodesWhatWasEncoded) {
  std::string name;
  for (int byte = 1; byte < 256; ++byte) {
    name += static_cast<char>(byte);
  }
  Request request;
  read_target("/a+" + percent_encoded(name) + "?b=" + percent_encoded(name) + "&&c&d=e+f=",
              request);
  EXPECT_EQ(request.path, "/a+" + name);
  EXPECT_EQ(request.query, (Pairs{{"b", name}, {"c", ""}, {"d", "e f="}}));
}

TEST(Guard, AnswersToAddressesAndListedNames) {
  config::HttpOptions options;
  const auto answers = [&](const std::string& host) {
    return passes([&] { check_host({.headers = {{"host", host}}}, options); });
  };
  for (const char* host : {"127.0.0.1:8470", "LOCALHOST", "localhost.:1", "[::1]:80", "10.0.0.1"}) {
    EXPECT_TRUE(answers(host)) << host;
  }
  for (const char* host : {"nvr.example", "localhost.example", "127.0.0.1.example:8470", "[x]"}) {
    EXPECT_FALSE(answers(host)) << host;
  }
  options.token = Secret("token");
  EXPECT_TRUE(answers("other.example"));
  options.allowed_hosts = {"nvr.example"};
  EXPECT_TRUE(answers("NVR.example:443"));
  EXPECT_FALSE(answers("other.example"));
}

TEST(Guard, TellsOtherOriginsApart) {
  const auto is_own = [](const std::string& origin, const std::string& site) {
    const Pairs headers{{"host", "localhost:8470"}, {"origin", origin}, {"sec-fetch-site", site}};
    return passes([&] { check_origin({.headers = headers}); });
  };
  EXPECT_TRUE(is_own("", ""));
  EXPECT_TRUE(is_own("", "none"));
  EXPECT_TRUE(is_own("http://localhost:8470", ""));
  EXPECT_TRUE(is_own("https://proxy.example", "same-origin"));
  EXPECT_FALSE(is_own("null", ""));
  EXPECT_FALSE(is_own("http://localhost:84700", ""));
  EXPECT_FALSE(is_own("http://localhost", ""));
  EXPECT_FALSE(is_own("", "same-site"));
  EXPECT_FALSE(is_own("", "cross-site"));
}

TEST(Guard, ASessionEndsWithItsTimeOrItsToken) {
  Secret token("first");
  const WallTime now = WallTime::clock::now();
  std::string cookie = session_cookie({}, token, now);
  cookie.resize(cookie.find(';'));
  const auto lets_in = [&](const std::string& sent, WallTime at) {
    const Request request{.headers = {{"cookie", "a=b; " + sent + "; c=d"}}};
    return passes([&] { check_token(request, token, at); });
  };
  EXPECT_TRUE(lets_in(cookie, now + 29 * 24h));
  EXPECT_FALSE(lets_in(cookie, now + 31 * 24h));
  EXPECT_FALSE(lets_in(std::string(cookie).insert(cookie.find('=') + 1, "9"), now));
  token = Secret("second");
  EXPECT_FALSE(lets_in(cookie, now));
}

TEST(Guard, NothingMatchesATokenThatCouldNotBeKept) {
  const WallTime now = WallTime::clock::now();
  const std::string cookie = session_cookie({}, Secret(""), now);
  for (const Pairs& headers : {Pairs{}, Pairs{{"authorization", "Bearer "}},
                               Pairs{{"cookie", cookie.substr(0, cookie.find(';'))}}}) {
    EXPECT_FALSE(passes([&] { check_token({.headers = headers}, {}, now); }));
  }
}

TEST(Guard, OnlyTheOwnerDoesWithoutATokenOnLoopback) {
  const auto let_in = [](const config::HttpOptions& options) {
    std::vector peers{Peer::stranger, Peer::owner};
    std::erase_if(peers, [&](Peer peer) { return needs_token({.peer = peer}, options); });
    return peers;
  };
  EXPECT_EQ(let_in({}), std::vector{Peer::owner});
  EXPECT_EQ(let_in({.allow_unauthenticated = true}), (std::vector{Peer::stranger, Peer::owner}));
  EXPECT_TRUE(let_in({.token = Secret("set"), .allow_unauthenticated = true}).empty());
}

class Hub : public testing::Test {
 protected:
  void raise(int count) {
    for (int index = 0; index < count; ++index) {
      ++raised;
      hub.write(
          {.source = door, .events = {{.id = "e" + std::to_string(raised), .track = raised}}});
    }
  }

  static std::string drain(Stream& stream) {
    std::string text;
    for (const Stream::Chunk& chunk : stream.take().chunks) {
      text += *chunk;
    }
    return text;
  }

  std::string last_id() {
    const std::string text = drain(*hub.subscribe({}, ""));
    return text.substr(text.find("id: ") + 4, text.size() - text.find("id: ") - 6);
  }

  static int count(const std::string& text, std::string_view part) {
    int found = 0;
    for (auto at = text.find(part); at != text.npos; at = text.find(part, at + 1)) {
      ++found;
    }
    return found;
  }

  TemporaryFolder folder;
  sink::History history{folder.path()};
  EventHub hub{history};
  std::shared_ptr<const result::Source> door =
      std::make_shared<const result::Source>(result::Source{.name = "door"});
  int raised = 0;
};

TEST_F(Hub, WithoutHistoryGivesAReturningClientWhatItMissedAndOwnsUpToAGap) {
  raise(5);
  const std::string id = last_id();
  raise(1000);
  std::string text = drain(*hub.subscribe({}, id));
  EXPECT_EQ(count(text, "data: "), 1000);
  EXPECT_EQ(count(text, "\"e5\""), 0);
  EXPECT_LT(text.find("\"e6\""), text.find("\"e7\""));
  raise(1);
  text = drain(*hub.subscribe({}, id));
  EXPECT_TRUE(text.starts_with("event: gap\n"));
  EXPECT_EQ(count(text, "data: "), 1001);
  EXPECT_TRUE(drain(*hub.subscribe({}, "00000000-99999")).starts_with("event: gap\n"));
}

TEST_F(Hub, WithHistoryGivesAReturningClientMoreThanFitsInMemory) {
  history.configure({}, folder.path() / "evidence");
  raise(5);
  const std::string id = last_id();
  raise(1500);
  std::ignore = history.events({});
  raise(500);
  const std::string text = drain(*hub.subscribe({}, id));
  EXPECT_EQ(count(text, "gap"), 0);
  EXPECT_EQ(count(text, "data: "), 2000);
  EXPECT_LT(text.find("\"e1505\""), text.find("\"e1506\""));
}

TEST_F(Hub, ChangesOfStatePushOutNoEvent) {
  raise(1);
  for (int index = 0; index < 3000; ++index) {
    hub.change({.source = door});
  }
  const std::string json = hub.recent({}, 2000);
  EXPECT_EQ(count(json, "\"type\":\"source\""), 1000);
  EXPECT_TRUE(json.starts_with("{\"events\":[{\"type\":\"event\""));
}

TEST_F(Hub, KeepsNeitherASourceNorAHoldAlive) {
  const result::InFlightToken token = std::make_shared<int>();
  raise(1);
  hub.change({.source = door});
  hub.end({.source = door, .token = token});
  EXPECT_EQ(door.use_count(), 1);
  EXPECT_EQ(token.use_count(), 1);
}

TEST_F(Hub, ForgetsAClientThatHasGone) {
  const std::shared_ptr<Stream> stream = hub.subscribe({.sources = {"yard"}}, "");
  stream->disconnect();
  raise(1);
  EXPECT_EQ(stream.use_count(), 1);
}

}  // namespace
}  // namespace saccade::server
