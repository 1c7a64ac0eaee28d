#include <gtest/gtest.h>

#include "base/error.h"
#include "config/config.h"
#include "support/thrown.h"

namespace saccade::config {
namespace {

using sink::SinkOptions;

std::vector<SinkOptions> load(const std::string& sinks) {
  return load_config({.assignments = {"sinks=[" + sinks + "]"}}).sinks;
}

void expect_refusal(const std::string& sinks, std::string_view cause) {
  const std::string message = thrown<UsageError>([&] { load(sinks); });
  EXPECT_NE(message.find(cause), message.npos) << sinks << "\n" << message;
  EXPECT_EQ(message.find("S3CRET"), message.npos) << message;
}

TEST(SinkSchema, ACertificateNeedNotExistYet) {
  EXPECT_EQ(load("{type: mqtt, url: 'mqtts://a', ca_file: absent.pem}, {type: kafka, brokers: a, "
                 "properties: {security.protocol: ssl, ssl.ca.location: absent.pem}}")
                .size(),
            2);
}

TEST(SinkSchema, EachOfSeveralShardsHasItsOwnStatusTopic) {
  const auto topic = [](const std::string& keys, const char* shard) {
    const std::string sinks = "sinks=[{type: mqtt, url: 'mqtt://a', " + keys + "}]";
    return load_config({.assignments = {sinks}, .shard = shard}).sinks[0].remote.status_topic;
  };
  EXPECT_EQ(topic("topic: shop", "0/2"), "shop/status/shard-0");
  EXPECT_EQ(topic("status_topic: up", "1/2"), "up/shard-1");
  EXPECT_EQ(topic("status_topic: up", "0/1"), "up");
}

TEST(SinkSchema, OnlyMqttIsForHomeAssistant) {
  EXPECT_TRUE(load("{type: mqtt, url: 'mqtt://a', home_assistant: true}")[0].remote.home_assistant);
  expect_refusal("{type: kafka, brokers: a, home_assistant: true}", "takes no home_assistant");
  expect_refusal("{type: mqtt, url: 'mqtt://a', discovery_prefix: 'a/#'}", "cannot hold + or #");
}

TEST(SinkSchema, ReadsEachType) {
  const std::vector<SinkOptions> sinks = load(
      "{path: a.CSV, rotate_mb: '1.5', rotate_minutes: 60, keep: 3},"
      "{Type: MQTT, url: 'mqtts://u:p%40ss@[::1]:1', topic: shop/, records: [Event, source]},"
      "{type: kafka, brokers: ['b:2, a:1', c], spool_mb: 2},"
      "{type: webhook, url: 'http://127.0.0.1:1/a', headers: {X-A: 1}, batch: 5, timeout: 2}");
  EXPECT_TRUE(sinks[0].is_csv());
  EXPECT_EQ(sinks[0].rotation, (sink::Rotation{1'500'000, 3600, 3}));
  EXPECT_EQ(sinks[1].remote.topic, "shop");
  EXPECT_EQ(sinks[1].record_types(), (sink::RecordTypes{false, false, true, true, false}));
  EXPECT_EQ(sinks[2].remote.brokers, "a:1,b:2,c");
  EXPECT_EQ(sinks[2].remote.spool_bytes, 2'000'000);
  EXPECT_EQ(sinks[2].record_types(), (sink::RecordTypes{false, false, true, false, false}));
  EXPECT_EQ(sinks[3].remote.headers, (sink::Settings{{"X-A", "1"}}));
  EXPECT_EQ(sinks[3].remote.batch, 5);
}

TEST(SinkSchema, ANameFollowsTheDestinationAndNothingElse) {
  const auto name = [](const std::string& keys) {
    return sink_name(load("{type: webhook, " + keys + "}")[0]);
  };
  const std::string plain = name("url: 'http://127.0.0.1/a?token=1'");
  EXPECT_EQ(plain.size(), std::string_view("webhook-01234567").size());
  EXPECT_EQ(name("url: 'http://u:p@127.0.0.1/a?token=2', timeout: 1, records: frame"), plain);
  EXPECT_NE(name("url: 'http://127.0.0.1/b?token=1'"), plain);
  EXPECT_EQ(name("url: 'http://127.0.0.1/b', name: mine"), "mine");
}

TEST(SinkSchema, RefusesWithTheCauseAndNoSecret) {
  const std::string hook = "{type: webhook, url: 'http://127.0.0.1/S3CRET'";
  const std::string kafka = "{type: kafka, brokers: a, properties: ";
  const std::pair<std::string, std::string> cases[] = {
      {"'http://127.0.0.1/S3CRET'", "expected keys and values"},
      {"{url: 'http://127.0.0.1/S3CRET'}", "a file sink takes no url"},
      {"{type: stdout, path: a}", "a stdout sink takes no path"},
      {"{type: mqtt}", "needs a url"},
      {"{type: kafka}", "needs brokers"},
      {"{type: webhook, url: 'file:///S3CRET'}", "starts with http:// or https://"},
      {"{type: mqtt, url: 'mqtt://a/S3CRET'}", "ends with its host or port"},
      {"{type: mqtt, url: 'mqtt://a', topic: 'a/#'}", "cannot hold + or #"},
      {"{type: mqtt, url: 'mqtt://a', password: S3CRET}", "needs a username"},
      {"{type: mqtt, url: 'mqtt://a', ca_file: a}", "starts with mqtts://"},
      {"{type: mqtt, url: 'mqtts://a', ca_file: /}", "/: Is a directory"},
      {hook + ", headers: 'X: S3CRET'}", "expected keys and values"},
      {hook + ", headers: {'X S3CRET': a}}", "a header's name"},
      {hook + R"(, headers: {X: "S3CRET\r\nY: b"}})", "one line"},
      {hook + ", name: ../a}", "up to 64 letters"},
      {hook + "}, " + hook + ", records: frame}", "give each a name"},
      {hook + ", name: a}, {path: a}", "an earlier sink has that name"},
      {"{path: a}, {path: a, name: b}", "already writes there"},
      {"{path: a, keep: 2}", "needs rotate_mb"},
      {"{path: a, records: []}", "at least one"},
      {"{path: a, records: [events]}", "run, frame, event, source or model"},
      {"{path: a.csv, records: [event]}", "a row for each detection"},
      {"{type: kafka, brokers: 'u:S3CRET@a'}", "expected HOST:PORT"},
      {kafka + "{sasl.pasword: S3CRET}}", "sasl.pasword: librdkafka has no such property"},
      {kafka + "{sasl.password=S3CRET}}", "expected names and values"},
      {kafka + "{security.protocol: tls}}", "Invalid value"},
      {kafka + "{acks: 0}}", "could not be confirmed"},
      {kafka + "{acks: 1}}", "`acks` must be set to `all`"}};
  for (const auto& [sinks, cause] : cases) {
    expect_refusal(sinks, cause);
  }
}

}  // namespace
}  // namespace saccade::config
