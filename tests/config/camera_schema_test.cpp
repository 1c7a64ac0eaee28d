#include <gtest/gtest.h>

#include <cstdlib>

#include "base/error.h"
#include "config/config.h"
#include "support/temporary_folder.h"
#include "support/thrown.h"

namespace saccade::config {
namespace {

class CameraKeys : public testing::Test {
 protected:
  video::CameraOptions load(const std::string& keys, const std::string& defaults = "") const {
    const std::string text =
        "source_defaults: {" + defaults + "}\nsources: [{url: 'rtsp://host/a', " + keys + "}]\n";
    return load_config({.config = folder.write("site.yaml", text)}).sources.at(0).camera;
  }

  std::string refusal(const std::string& keys) const {
    const std::string message = thrown<UsageError>([&] { load(keys); });
    return message.substr(message.find("sources[0]."));
  }

  TemporaryFolder folder;
};

TEST_F(CameraKeys, EachReachesItsOption) {
  const video::CameraOptions expected{"me",
                                      Secret("p@:/#?%+ x"),
                                      video::Transport::udp,
                                      1,
                                      2,
                                      3,
                                      4,
                                      5,
                                      false,
                                      folder.path() / "ca.pem",
                                      true,
                                      true,
                                      true,
                                      false};
  EXPECT_EQ(load("username: me, password: 'p@:/#?%+ x', transport: UDP, open_timeout: 1, "
                 "probe_timeout: 2, stall_timeout: '3', reconnect_min: 4, reconnect_max: 5, "
                 "tls_verify: no, ca_file: ca.pem, keyframes_only: true, sleep: true, loop: true, "
                 "realtime: false"),
            expected);
}

TEST_F(CameraKeys, APasswordIsTakenAsWritten) {
  setenv("SACCADE_TEST_PASSWORD", " a${b} ", 1);
  EXPECT_EQ(load("password: 007").password.reveal(), "007");
  EXPECT_EQ(load("password: 1e3").password.reveal(), "1e3");
  EXPECT_EQ(load("password: '${SACCADE_TEST_PASSWORD}'").password.reveal(), " a${b} ");
  EXPECT_EQ(load("fps: 1", "password: shared").password.reveal(), "shared");
  EXPECT_TRUE(load("password: ''", "password: shared").password.empty());
}

TEST_F(CameraKeys, NoMessageRepeatsAPassword) {
  for (const char* value : {"[tiger]", "{tiger: 1}", "'a${tiger}'", "'${tiger'", "\"tiger\\0\""}) {
    const std::string message = refusal(std::string("password: ") + value);
    EXPECT_EQ(message.find("tiger"), std::string::npos) << message;
  }
  EXPECT_EQ(refusal("password: '${SACCADE_UNSET}'"),
            "sources[0].password: the environment variable SACCADE_UNSET is not set, or is empty");
}

TEST_F(CameraKeys, RefusesTimesThatMakeNoSense) {
  EXPECT_EQ(refusal("stall_timeout: 0"),
            "sources[0].stall_timeout: expected seconds from 0.1 to 3600, got 0");
  EXPECT_EQ(refusal("reconnect_min: 5, reconnect_max: 2"),
            "sources[0].reconnect_max: expected at least reconnect_min, which is 5, got 2");
  EXPECT_EQ(load("reconnect_min: 60").reconnect_max, 60);
}

}  // namespace
}  // namespace saccade::config
