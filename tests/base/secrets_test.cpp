#include "base/secrets/secrets.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <optional>
#include <random>
#include <thread>

#include "base/secrets/passwords.h"
#include "base/secrets/secret_registry.h"
#include "support/temporary_folder.h"

namespace saccade {
namespace {

TEST(Redact, HidesASecretWhileAnyHolderLives) {
  std::optional<Secret> first(Secret("hunter22"));
  std::optional<Secret> copy = first;
  std::optional<Secret> twin(Secret("hunter22"));
  first.reset();
  twin.reset();
  EXPECT_EQ(redact("got xhunter22x"), "got x***x");
  copy.reset();
  EXPECT_EQ(redact("got xhunter22x"), "got xhunter22x");
}

TEST(Redact, HidesEveryEncodingOfASecret) {
  const Secret secret("p@:/#?%+ x");
  EXPECT_EQ(redact("a p@:/#?%+ x b"), "a *** b");
  EXPECT_EQ(redact("a p%40%3A%2f%23%3F%25%2B%20x b"), "a *** b");
  EXPECT_EQ(redact("a p%40%3A%2F%23%3F%25%2B+x b"), "a *** b");
  EXPECT_EQ(redact("sent Basic dmlld2VyOnBAOi8jPyUrIHg= twice"), "sent Basic *** twice");
  EXPECT_EQ(redact("open rtsp://viewer:p@:/#?%+ x@cam/a: refused"), "open rtsp://cam/a: refused");
}

TEST(Redact, HidesSecretsThatOverlap) {
  const Secret one("abcd-1234");
  const Secret other("1234-wxyz");
  EXPECT_EQ(redact("<abcd-1234-wxyz>"), "<***>");
}

TEST(Redact, HidesRandomSecretsWithAnyPartEncoded) {
  std::mt19937 random(5);
  for (int round = 0; round < 300; ++round) {
    std::string plain;
    std::string encoded;
    for (std::size_t length = 8 + random() % 20; plain.size() < length;) {
      const auto code = static_cast<unsigned char>(1 + random() % 255);
      plain += static_cast<char>(code);
      encoded += code == '%' || random() % 2 == 0 ? fmt::format("%{:02X}", code)
                                                  : plain.substr(plain.size() - 1);
    }
    const Secret secret(plain);
    ASSERT_EQ(redact(fmt::format("<{}> <{}>", plain, encoded)), "<***> <***>") << round;
  }
}

TEST(Redact, HidesATinyPasswordOnlyWhereItIsACredential) {
  const Secret secret("1");
  const Secret empty("");
  EXPECT_EQ(redact("1 frame from 127.0.0.1:8551"), "1 frame from 127.0.0.1:8551");
  EXPECT_EQ(redact("admin:1@cam, Basic YWRtaW46MQ=="), "admin:***@cam, Basic ***");
}

TEST(Redact, HidesAShortPasswordAsAWholeWord) {
  const Secret secret("1234");
  EXPECT_EQ(redact("'1234' is wrong at port 51234"), "'***' is wrong at port 51234");
}

TEST(Redact, LeavesOurOwnWordsAloneWhenOneIsAPassword) {
  const Secret word("password");
  const Secret short_word("camera");
  const Secret token("s3cr3t-token");
  EXPECT_EQ(redact("the camera refused the password s3cr3t-token", Author::own),
            "the camera refused the password ***");
}

TEST(Redact, CleansEveryUrlAndKeepsTheTextBetween) {
  EXPECT_EQ(redact("'rtsp://a:b@one/x' moved to http://c:d e@two/y?token=z: not found"),
            "'rtsp://one/x' moved to http://two/y?token=***: not found");
  for (const char* text : {"rtsp://cam:554/a: ask me@example.org", "http://[::1]:80 is me@home",
                           "rtsp://cam: user=me@home", "://", "a://b://", "100% of a+b", ""}) {
    EXPECT_EQ(redact(text), text);
  }
}

TEST(Passwords, StayHiddenHoweverTheUrlIsMistyped) {
  for (const char* start : {"rtsp://", "rtsp:/", "rtsp//", "rtsp:", "rtsp:///", "rtsp:://",
                            "rtsp;//", "rtsp:\\\\", "RTSP:/", "rtps:/", "://", "//", "", " rtsp://",
                            "'rtsp://", "\"https:/", "rtsp: //", "url:rtsp://", "\u201Crtsp://"}) {
    for (const char* password :
         {"QQ", "QQ@QQ", "QQ/QQ", "12/QQ", "QQ#QQ", "QQ?QQ=QQ", "QQ:QQ", "QQ://QQ"}) {
      for (const char* place : {"cam", "10.0.0.1:554/a", "cam.example/a.mp4", "[::1]/a?b=c"}) {
        const std::string url = fmt::format("{}me:{}@{}", start, password, place);
        for (const std::string& shown :
             {without_password(url), redact("cannot open " + url + ": no")}) {
          EXPECT_EQ(shown.find("QQ"), shown.npos) << url << " gave " << shown;
          EXPECT_NE(shown.find(place), shown.npos) << url << " gave " << shown;
        }
      }
    }
  }
}

TEST(Passwords, AreMaskedAndTheMistakeStaysInView) {
  const std::pair<const char*, const char*> cases[] = {
      {"rtsp:/me:a b@cam/1", "rtsp:/***@cam/1"},
      {"rtsp//key@cam/1", "rtsp//***@cam/1"},
      {"word@10.0.0.1/1", "***@10.0.0.1/1"},
      {"rtsp://me:word10.0.0.1/1", "rtsp://me:***"},
      {"rtsp://cam@me:word", "rtsp://me:***"},
      {"rtsp://cam/1 password:a@b", "rtsp://***"},
      {"rtsp://cam/1 password:word", "rtsp://cam/1 password:***"},
      {"rtsp://cam/1?pasword=word", "rtsp://cam/1?pasword=***"},
      {"http:/cam/1?key=word&n=1", "http:/cam/1?key=***&n=1"},
      {"rtsp://cam/1?password:word", "rtsp://cam/1?password:***"},
      {"rtsp://cam/1 password word", "rtsp://cam/1 password ***"},
      {"cam/1?auth=word", "cam/1?auth=***"},
      {"cam/user=me_password=word", "cam/user=me_password=***"},
      {"passwrod = word", "passwrod =***"},
  };
  for (const auto& [given, shown] : cases) {
    EXPECT_EQ(without_password(given), shown);
  }
  EXPECT_EQ(redact("model https:/me:a b@host/m.onnx: absent"),
            "model https:/***@host/m.onnx: absent");
}

TEST(Passwords, AreNotSeenInTheNamesOfFiles) {
  for (const char* name :
       {"me@home.mp4", "clips@2x/a.mp4", "08:00:00@door.MP4", "a:b/c.mkv", "http/a.mp4",
        "password reset.mp4", "C:\\clips\\a.mp4", "rtsp://cam:554/a"}) {
    EXPECT_EQ(without_password(name), name);
    EXPECT_EQ(redact(fmt::format("{}: absent", name)), fmt::format("{}: absent", name));
  }
  const TemporaryFolder folder;
  const std::string message = folder.write("me:b@cam", "").string() + ": empty";
  EXPECT_EQ(redact(message), message);
}

TEST(Redact, HidesAuthorizationHeaders) {
  EXPECT_EQ(redact("CSeq: 2\r\nAuthorization: Digest response=\"1f\"\r\nproxy-authorization:x"),
            "CSeq: 2\r\nAuthorization: ***\r\nproxy-authorization: ***");
  EXPECT_EQ(redact("Topic authorization failed"), "Topic authorization failed");
}

TEST(Redact, WorksWhileOtherThreadsMakeAndDropSecrets) {
  const auto work = [](int thread) {
    for (int round = 0; round < 200; ++round) {
      const Secret secret(fmt::format("secret-{}", (thread + round) % 3));
      EXPECT_EQ(redact(secret.reveal()), "***");
    }
  };
  const std::jthread one(work, 0);
  const std::jthread other(work, 1);
}

}  // namespace
}  // namespace saccade
