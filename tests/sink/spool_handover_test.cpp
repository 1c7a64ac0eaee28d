#include "sink/remote/spool_handover.h"

#include <gtest/gtest.h>

#include "sink/remote/spool.h"
#include "sink/remote/stranded_spools.h"
#include "sink/sink_rig.h"
#include "support/temporary_folder.h"

namespace saccade::sink {
namespace {

namespace fs = std::filesystem;
using Sinks = std::vector<SinkOptions>;

SinkOptions hook(const std::string& url, const std::string& name = "") {
  return {.type = "webhook", .name = name, .remote = {.url = Secret("http://" + url)}};
}

SinkOptions mqtt(const std::string& host, const std::string& topic = "saccade") {
  return {.type = "mqtt", .remote = {.url = Secret("mqtt://" + host), .topic = topic}};
}

SinkOptions kafka(const std::string& brokers, const std::string& topic = "saccade") {
  return {.type = "kafka", .remote = {.brokers = brokers, .topic = topic}};
}

class State {
 public:
  fs::path spool_of(const SinkOptions& sink) const {
    return spools_folder(folder.path()) / sink_name(sink);
  }

  void start(const Sinks& sinks, bool daemon = true) const {
    hand_over_spools(sinks, {.state_folder = folder.path(), .daemon = daemon});
  }

  // Each is left with one record, which holds its place in the list.
  void leave_records(const Sinks& sinks) const {
    for (std::size_t index = 0; index < sinks.size(); ++index) {
      const std::string line = to_line({"event", "door", std::to_string(index)});
      std::string_view lines = line;
      Spool(spool_of(sinks[index]), 100'000).append(lines);
    }
  }

  void run(const Sinks& sinks) const {
    start(sinks);
    leave_records(sinks);
  }

  // For each sink, the record that it finds or "-", and then a "!" for each stranded spool.
  std::string outcome(const Sinks& sinks) const {
    start(sinks);
    std::string found;
    for (const SinkOptions& sink : sinks) {
      const std::vector<Message> messages = Spool(spool_of(sink), 100'000).peek(1).messages;
      found += messages.empty() ? "-" : messages.front().json;
    }
    return found + std::string(find_stranded_spools(sinks, folder.path()).size(), '!');
  }

  TemporaryFolder folder;
};

struct Change {
  const char* what;
  Sinks before;
  Sinks after;
  std::string outcome;
  std::string without_a_list;
};

TEST(SpoolHandover, CarriesASpoolOnlyToWhatIsPlainlyTheSameSink) {
  const SinkOptions alarm = hook("a.example/alarm");
  const SinkOptions till = hook("b.example/till");
  const std::vector<Change> changes{
      {"a port", {hook("a.example:81/alarm")}, {alarm}, "0", "0"},
      {"a host", {hook("a.exmaple/alarm")}, {alarm}, "0", "0"},
      {"a path", {hook("a.example/alram")}, {alarm}, "0", "0"},
      {"a broker", {mqtt("a")}, {mqtt("b")}, "0", "0"},
      {"a topic", {kafka("a:1", "x")}, {kafka("a:1", "y")}, "0", "0"},
      {"brokers", {kafka("a:1")}, {kafka("b:1")}, "0", "0"},
      {"one of two", {till, hook("a.example/alram")}, {alarm, till}, "10", "10"},
      {"one of each type", {mqtt("a"), kafka("a:1")}, {kafka("b:1"), mqtt("b")}, "10", "10"},
      {"two unlike", {hook("a.example/x"), hook("b.example/y")}, {till, alarm}, "10", "--!!"},
      {"two alike", {hook("a/1"), hook("a/2")}, {hook("a/3"), hook("a/4")}, "--!!", "--!!"},
      {"two ports", {hook("a:1/x"), hook("a:1/y")}, {hook("a/y"), hook("a/x")}, "10", "--!!"},
      {"two hosts' ports",
       {hook("a:1/x"), hook("b:1/x")},
       {hook("b/x"), hook("a/x")},
       "10",
       "--!!"},
      {"two slashes", {hook("a/x/"), hook("a/y")}, {hook("a/y/"), hook("a/x")}, "10", "--!!"},
      {"a host and a slash", {hook("a/x/")}, {hook("b/x")}, "0", "0"},
      {"two heirs", {hook("a/1")}, {hook("a/2"), hook("a/3")}, "--!", "--!"},
      {"another receiver", {alarm}, {till}, "-!", "0"},
      {"another broker and topic", {mqtt("a", "x")}, {mqtt("b", "y")}, "-!", "0"},
      {"another type", {mqtt("a")}, {hook("a/saccade")}, "-!", "-!"},
      {"one removed", {hook("a/1"), hook("a/2")}, {hook("a/2")}, "1!", "1!"},
      {"a name given", {alarm}, {hook("a.example/alarm", "siren")}, "0", "0"},
      {"a name taken away", {hook("a.example/alarm", "siren")}, {alarm}, "0", "-!"},
      {"another name and URL", {hook("a/1", "one")}, {hook("a/2", "two")}, "-!", "-!"},
      {"a name kept", {hook("a/1", "one")}, {hook("b/2", "one")}, "0", "0"},
  };
  for (const Change& change : changes) {
    const State listed;
    listed.run(change.before);
    EXPECT_EQ(listed.outcome(change.after), change.outcome) << change.what;
    const State unlisted;
    unlisted.leave_records(change.before);
    EXPECT_EQ(unlisted.outcome(change.after), change.without_a_list) << change.what;
  }
}

TEST(SpoolHandover, ASinkThatWasRemovedEarlierIsNotOneThatIsAddedLater) {
  for (const Sinks& between : {Sinks{mqtt("a")}, Sinks{}}) {
    const State state;
    state.run({hook("a/1")});
    state.start(between);
    EXPECT_EQ(state.outcome({hook("a/2")}), "-!");
  }
}

TEST(SpoolHandover, ASpoolFollowsOneCorrectionAfterAnotherPastARunWithoutIt) {
  const State state;
  state.run({hook("a/1")});
  EXPECT_EQ(state.outcome({hook("a/2")}), "0");
  state.start({}, false);
  EXPECT_EQ(state.outcome({hook("a/1")}), "0");
}

TEST(SpoolHandover, ProcessesThatShareAStateFolderKeepTheirOwnSpools) {
  const State state;
  state.run({hook("a/1")});
  {
    const Spool in_use(state.spool_of(hook("a/1")), 100'000);
    EXPECT_EQ(state.outcome({hook("a/2")}), "-");
  }
  state.start({hook("a/1")});
  EXPECT_EQ(state.outcome({hook("a/2")}), "-!");
}

TEST(SpoolHandover, ASpoolThatIsInUseWaitsForItsHeirThroughAnotherCorrection) {
  const State state;
  state.run({hook("a/1")});
  {
    const Spool in_use(state.spool_of(hook("a/1")), 100'000);
    EXPECT_EQ(state.outcome({hook("a/2")}), "-");
  }
  EXPECT_EQ(state.outcome({hook("a/3")}), "-");
  const std::vector<fs::path> annexes = spool_files::annexes_of(state.spool_of(hook("a/3")));
  ASSERT_EQ(annexes.size(), 1);
  EXPECT_EQ(Spool(annexes.front(), 100'000).size().messages, 1);
}

TEST(SpoolHandover, TheListHoldsNoPartOfAUrl) {
  const State state;
  state.run({hook("secret.example/S3CRET")});
  const std::string list = rig::content_of(state.folder.path() / "remote-sinks.csv");
  EXPECT_EQ(rig::count_of(sink_name(hook("secret.example/S3CRET")), list), 2);
  EXPECT_EQ(rig::count_of("secret", list) + rig::count_of("S3CRET", list), 0);
}

TEST(StrandedSpools, CountWhatIsUndeliveredAndFollowChanges) {
  const State state;
  auto count = [&, known = std::vector<StrandedSpool>()]() mutable {
    known = find_stranded_spools({}, state.folder.path(), known);
    return known.empty() ? 0 : known.front().records;
  };
  state.leave_records({mqtt("a")});
  EXPECT_EQ(count(), 1);
  state.leave_records({mqtt("a")});
  EXPECT_EQ(count(), 2);
  {
    Spool spool(state.spool_of(mqtt("a")), 100'000);
    EXPECT_EQ(count(), 0);
    spool.pop(spool.peek(1).messages.size());
  }
  EXPECT_EQ(count(), 1);
}

}  // namespace
}  // namespace saccade::sink
