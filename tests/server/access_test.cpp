#include <gtest/gtest.h>
#include <netdb.h>
#include <sys/fsuid.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/storage/state_folder.h"
#include "server/http/peer.h"
#include "server/http/port.h"
#include "server/http/token_file.h"
#include "support/temporary_folder.h"

namespace saccade::server {
namespace {

namespace fs = std::filesystem;

constexpr uid_t other_user = 64123;

struct Connection {
  Connection(const Port& port, const char* host, uid_t user) {
    const addrinfo hints{.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    EXPECT_EQ(getaddrinfo(host, std::to_string(port.number).c_str(), &hints, &found), 0);
    // A socket belongs to the user as whom its thread makes files.
    setfsuid(user);
    client = Descriptor(socket(found->ai_family, SOCK_STREAM, 0));
    setfsuid(geteuid());
    EXPECT_EQ(connect(client.get(), found->ai_addr, found->ai_addrlen), 0);
    freeaddrinfo(found);
    served = Descriptor(accept(port.socket.get(), nullptr, nullptr));
  }

  Peer peer() const {
    const Peer found = PeerLookup().identify(served.get());
    EXPECT_EQ(PeerLookup(Descriptor()).identify(served.get()), found);
    return found;
  }

  Descriptor client;
  Descriptor served;
};

// What listens, and where the client connects.
class Loopback : public testing::TestWithParam<std::pair<const char*, const char*>> {
 protected:
  void SetUp() override {
    try {
      open_port(std::string_view(GetParam().second).starts_with(':') ? "::1" : "127.0.0.1", 0);
      port = open_port(GetParam().first, 0);
    } catch (const UsageError& error) {
      GTEST_SKIP() << error.what();
    }
  }

  Connection connect_as(uid_t user) const { return {port, GetParam().second, user}; }

  Port port;
};

TEST_P(Loopback, KnowsTheOwnerUntilTheSocketIsClosed) {
  Connection connection = connect_as(geteuid());
  EXPECT_EQ(connection.peer(), Peer::owner);
  shutdown(connection.client.get(), SHUT_WR);
  EXPECT_EQ(connection.peer(), Peer::owner);
  connection.client = Descriptor();
  EXPECT_EQ(connection.peer(), Peer::stranger);
}

TEST_P(Loopback, TellsAnotherUserApart) {
  if (geteuid() != 0) {
    GTEST_SKIP() << "only root can act as another user";
  }
  EXPECT_EQ(connect_as(other_user).peer(), Peer::stranger);
}

INSTANTIATE_TEST_SUITE_P(Addresses, Loopback,
                         testing::Values(std::pair("127.0.0.1", "127.0.0.1"),
                                         std::pair("127.0.0.1", "::ffff:127.0.0.1"),
                                         std::pair("0.0.0.0", "127.0.0.2"), std::pair("::1", "::1"),
                                         std::pair("::", "::1"), std::pair("::", "127.0.0.1")),
                         [](const auto& test) { return std::to_string(test.index); });

class StateFolder : public testing::Test {
 protected:
  static int mode_of(const fs::path& path) {
    return static_cast<int>(fs::status(path).permissions());
  }

  static void make(const fs::path& path, int mode) {
    fs::create_directories(path);
    fs::permissions(path, static_cast<fs::perms>(mode));
  }

  TemporaryFolder folder;
  const fs::path state = folder.path() / "state";
};

TEST_F(StateFolder, IsMadeClosedWithOneTokenThatLasts) {
  const Secret token = keep_token(state / "shard-1/token");
  EXPECT_EQ(token.reveal().size(), 48U);
  EXPECT_EQ(read_file(state / "shard-1/token", 100), token.reveal() + "\n");
  EXPECT_EQ(keep_token(state / "shard-1/token"), token);
  EXPECT_NE(keep_token(state / "shard-2/token"), token);
  EXPECT_EQ(mode_of(state) & 077, 0);
  EXPECT_EQ(mode_of(state / "shard-1"), 0700);
  EXPECT_EQ(mode_of(state / "shard-1/token"), 0600);
}

TEST_F(StateFolder, AnEmptiedTokenIsMadeAgainAndClosed) {
  make(state, 0700);
  fs::permissions(folder.write("state/token", "\n"), static_cast<fs::perms>(0644));
  EXPECT_EQ(keep_token(state / "token").reveal().size(), 48U);
  EXPECT_EQ(mode_of(state / "token"), 0600);
}

TEST_F(StateFolder, ATokenThatAnotherCouldHaveChosenIsRefused) {
  make(state, 01777);
  fs::create_symlink(folder.write("elsewhere", "chosen"), state / "token");
  EXPECT_THROW(keep_token(state / "token"), Error);
  if (geteuid() == 0) {
    fs::remove(state / "token");
    ASSERT_EQ(chown(folder.write("state/token", "chosen").c_str(), other_user, other_user), 0);
    EXPECT_THROW(keep_token(state / "token"), Error);
  }
}

TEST_F(StateFolder, OneThatWasLeftOpenIsClosedButAGroupsStays) {
  make(state / "spools", 0755);
  folder.write("state/sources.json", "");
  folder.write("state/records.jsonl", "");
  for (const auto& [before, after] : {std::pair(0755, 0700), {0777, 0700}, {0750, 0750}}) {
    make(state, before);
    close_state_folder(state);
    EXPECT_EQ(mode_of(state), after);
  }
}

TEST_F(StateFolder, ASharedOneKeepsItsModeAndOnlyOurFoldersAreClosed) {
  for (const int mode : {01777, 02775, 0755}) {
    fs::remove_all(state);
    make(state / "evidence", 0755);
    make(state, mode);
    if (mode == 0755) {
      folder.write("state/notes.txt", "");
    }
    EXPECT_FALSE(make_state_folder(state, "spools"));
    EXPECT_EQ(mode_of(state), mode);
    EXPECT_EQ(mode_of(state / "evidence") & 077, 0);
    EXPECT_EQ(mode_of(state / "spools") & 0777, 0700);
  }
}

}  // namespace
}  // namespace saccade::server
