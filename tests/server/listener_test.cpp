#include "server/http/listener.h"

#include <arpa/inet.h>
#include <gtest/gtest.h>
#include <sys/socket.h>

#include <algorithm>
#include <deque>
#include <future>
#include <random>
#include <thread>

#include "server/http/reply.h"
#include "server/server.h"
#include "support/temporary_folder.h"
#include "support/thrown.h"

namespace saccade::server {
namespace {

using namespace std::chrono_literals;

bool eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + 60s;
  while (std::chrono::steady_clock::now() < deadline) {
    if (condition()) {
      return true;
    }
    std::this_thread::sleep_for(2ms);
  }
  return false;
}

class Client {
 public:
  Client(const Port& port, std::string_view bytes) : socket_(socket(AF_INET, SOCK_STREAM, 0)) {
    const timeval max_wait{60, 0};
    setsockopt(socket_.get(), SOL_SOCKET, SO_RCVTIMEO, &max_wait, sizeof max_wait);
    const sockaddr_in address{AF_INET, htons(port.number), {htonl(INADDR_LOOPBACK)}};
    EXPECT_EQ(connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
              0);
    send(bytes);
  }

  bool send(std::string_view bytes) const {
    return ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) >= 0;
  }

  // Until the text ends so, or else until the server closes.
  std::string read(std::string_view end = "") const {
    std::string text;
    std::array<char, 65'536> block{};
    while (end.empty() || !text.ends_with(end)) {
      const ssize_t count = recv(socket_.get(), block.data(), end.empty() ? block.size() : 1, 0);
      if (count <= 0) {
        EXPECT_FALSE(count < 0 && errno == EAGAIN) << "no end after: " << text.substr(0, 500);
        break;
      }
      text.append(block.data(), count);
    }
    return text;
  }

 private:
  Descriptor socket_;
};

std::string get(const std::string& path, const std::string& headers = "") {
  return "GET " + path + " HTTP/1.1\r\nConnection: close\r\n" + headers + "\r\n";
}

std::string status_of(const std::string& reply) {
  return reply.size() < 12 ? "none" : reply.substr(9, 3);
}

std::string body_of(const std::string& reply) {
  return reply.substr(reply.find("\r\n\r\n") + 4);
}

class Served : public testing::Test {
 protected:
  void start(ListenerLimits limits = {.timeout = 100s}) {
    const auto admit = [this](const Request& request) -> std::variant<Response, Work> {
      if (request.path == "/health") {
        return json_response("{}");
      }
      return Work{request.path == "/block" ? Workers::page : Workers::reading,
                  std::bind_front(&Served::handle, this)};
    };
    listener.emplace(port, limits, admit, traffic);
  }

  Response handle(const Request& request) {
    if (request.path == "/stream") {
      return {.stream = stream};
    }
    if (request.path == "/file") {
      return {.file = folder.path() / *request.parameter("name")};
    }
    if (request.path == "/block") {
      unblocked.wait();
    }
    if (request.path == "/throw") {
      throw std::runtime_error("on purpose");
    }
    return {.body = request.path + "|" + request.body};
  }

  std::string ask(const std::string& bytes) const { return Client(port, bytes).read(); }

  TemporaryFolder folder;
  std::promise<void> unblock;
  std::shared_future<void> unblocked = unblock.get_future();
  const std::shared_ptr<Stream> stream = std::make_shared<Stream>(100'000, "ping");
  const Port port = open_port("127.0.0.1", 0);
  Traffic traffic;
  std::optional<Listener> listener;
};

TEST_F(Served, AnswersPipelinedRequestsInOrderHoweverTheyAreCut) {
  start();
  const std::string requests =
      "POST /a HTTP/1.1\r\nContent-Length: 3\r\n\r\none"
      "HEAD /b HTTP/1.1\r\n\r\n"
      "POST /c%20 HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nt\r\n2\r\nwo\r\n0\r\n\r\n" +
      get("/d");
  const std::string whole = ask(requests);
  for (const char* part : {"\r\n\r\n/a|oneHTTP", "Length: 3\r\n\r\nHTTP", "\r\n\r\n/c |twoHTTP"}) {
    EXPECT_NE(whole.find(part), whole.npos) << part;
  }
  EXPECT_TRUE(whole.ends_with("/d|"));
  std::mt19937 random(1);
  for (int round = 0; round < 10; ++round) {
    const Client client(port, "");
    for (std::size_t at = 0, size = 0; at < requests.size(); at += size) {
      size = 1 + random() % 20;
      client.send(requests.substr(at, size));
      std::this_thread::sleep_for(200us);
    }
    EXPECT_EQ(client.read(), whole);
  }
}

TEST_F(Served, RefusesWhatIsMalformedOrTooLarge) {
  start({.body_bytes = 100, .timeout = 100s});
  const std::string post = "POST / HTTP/1.1\r\nConnection: close\r\n";
  const std::string chunked = post + "Transfer-Encoding: chunked\r\n\r\n";
  EXPECT_EQ(status_of(ask(post + "Content-Length: 100\r\n\r\n" + std::string(100, 'x'))), "200");
  EXPECT_EQ(status_of(ask(post + "Content-Length: 101\r\n\r\n")), "413");
  EXPECT_EQ(status_of(ask(post + "Content-Length: 9000000\r\n\r\n" + std::string(9'000'000, 'x'))),
            "413");
  EXPECT_EQ(status_of(ask(chunked + "65\r\n")), "413");
  EXPECT_EQ(status_of(ask(chunked + "1;" + std::string(2 * header_limit, 'x'))), "431");
  EXPECT_EQ(status_of(ask(get("/" + std::string(header_limit, 'x')))), "431");
  std::string many_headers;
  while (many_headers.size() < 2 * header_limit) {
    many_headers += "A: b\r\n";
  }
  EXPECT_EQ(status_of(ask(get("/", many_headers))), "431");
  for (const std::string& bad : {get("/%"), get("/%zz"), get("/%00"), get("nowhere"),
                                 post + "Content-Length: -1\r\n\r\n", std::string("?\r\n\r\n")}) {
    EXPECT_EQ(status_of(ask(bad)), "400") << bad;
  }
  EXPECT_EQ(status_of(ask(get("/throw"))), "500");
  EXPECT_TRUE(eventually([&] { return traffic.clients == 0; }));
}

TEST_F(Served, TellsAClientThatAsksToSendItsBody) {
  start();
  const Client client(port, "PUT /a HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 1\r\n\r\n");
  EXPECT_EQ(client.read("\r\n\r\n"), "HTTP/1.1 100 Continue\r\n\r\n");
  client.send("x");
  EXPECT_EQ(status_of(client.read("/a|x")), "200");
}

TEST_F(Served, ClosesARequestThatTricklesPastItsDeadline) {
  start({.timeout = 100ms});
  const Client client(port, "GET /");
  EXPECT_TRUE(eventually([&] { return !client.send("x"); }));
  EXPECT_EQ(traffic.responses[431], 0);
}

TEST_F(Served, StaysHealthyWhileEveryWorkerAndEveryPlaceIsTaken) {
  start({.clients = 16, .timeout = 100s});
  std::deque<Client> clients;
  for (int count = 0; count < 13; ++count) {
    clients.emplace_back(port, get("/block"));
  }
  EXPECT_TRUE(eventually([&] { return traffic.responses[503] == 1; }));
  for (int count = 0; count < 40; ++count) {
    clients.emplace_back(port, "GET /sl");
  }
  EXPECT_EQ(status_of(ask(get("/health"))), "200");
  EXPECT_EQ(status_of(ask(get("/other"))), "200");
  EXPECT_LE(traffic.clients, 16);
  unblock.set_value();
  EXPECT_TRUE(eventually([&] { return traffic.responses[200] == 14; }));
}

TEST_F(Served, SendsAFileOrItsRange) {
  start();
  std::string bytes(700'000, 0);
  std::ranges::generate(bytes, std::mt19937(2));
  folder.write("clip", bytes);
  EXPECT_TRUE(body_of(ask(get("/file?name=clip"))) == bytes);
  const std::string part = ask(get("/file?name=clip", "Range: bytes=5-300004\r\n"));
  EXPECT_EQ(status_of(part), "206");
  EXPECT_NE(part.find("Content-Range: bytes 5-300004/700000\r\n"), part.npos);
  EXPECT_TRUE(body_of(part) == bytes.substr(5, 300'000));
  EXPECT_EQ(status_of(ask(get("/file?name=clip", "Range: bytes=700000-\r\n"))), "416");
  EXPECT_EQ(status_of(ask(get("/file?name=absent"))), "404");
  EXPECT_EQ(status_of(ask(get("/file?name=."))), "404");
}

TEST(Range, IsClippedToTheFileOrIgnored) {
  const auto range = [](std::string_view header) -> std::string {
    const std::optional<ByteRange> found = read_range(header, 10);
    return found ? std::to_string(found->start) + "+" + std::to_string(found->length) : "all";
  };
  EXPECT_EQ(range("bytes=0-0"), "0+1");
  EXPECT_EQ(range("bytes=4-"), "4+6");
  EXPECT_EQ(range("bytes=4-18446744073709551615"), "4+6");
  EXPECT_EQ(range("bytes=-3"), "7+3");
  EXPECT_EQ(range("bytes=-30"), "0+10");
  EXPECT_EQ(range("bytes=10-"), "0+0");
  for (const char* ignored :
       {"", "bytes=-", "bytes=5-4", "bytes=0-1,3-", "lines=0-1", "bytes=x-"}) {
    EXPECT_EQ(range(ignored), "all") << ignored;
  }
}

TEST_F(Served, StreamsWhatAnotherThreadPushesAndThenEnds) {
  start();
  const Client client(port, "GET /stream HTTP/1.0\r\n\r\n");
  client.read("\r\n\r\n");
  std::string pushed;
  for (int number = 0; number < 5000; ++number) {
    pushed += std::to_string(number);
    ASSERT_TRUE(stream->push(std::to_string(number)));
  }
  stream->finish();
  EXPECT_TRUE(client.read() == pushed);
}

TEST_F(Served, KeepsAQuietStreamAliveAndTellsWhenItsClientHasGone) {
  start({.timeout = 100s, .keep_alive = 1ms});
  EXPECT_EQ(body_of(Client(port, get("/stream")).read("ping\r\n")), "4\r\nping\r\n");
  EXPECT_TRUE(eventually([&] { return !stream->is_open() && traffic.streams == 0; }));
}

TEST_F(Served, DisconnectsAStreamThatIsNotRead) {
  start();
  const Client client(port, get("/stream"));
  client.read("\r\n\r\n");
  const auto chunk = std::make_shared<const std::string>(90'000, 'x');
  EXPECT_TRUE(eventually([&] {
    EXPECT_LE(stream->backlog(), 190'000U);
    return !stream->push(chunk);
  }));
  EXPECT_TRUE(eventually([&] { return traffic.streams == 0; }));
}

TEST_F(Served, ClosesAStreamPastTheLimit) {
  start({.streams = 0, .timeout = 100s});
  EXPECT_EQ(status_of(ask(get("/stream"))), "503");
  EXPECT_FALSE(stream->is_open());
}

TEST_F(Served, ClosesItsStreamsWhenItGoesAndLeavesThePortToTheNext) {
  start();
  const Client client(port, get("/stream"));
  client.read("\r\n\r\n");
  listener.reset();
  EXPECT_FALSE(stream->push("late"));
  EXPECT_EQ(client.read(), "");
  const Client waiting(port, get("/health"));
  start();
  EXPECT_EQ(status_of(waiting.read()), "200");
}

TEST_F(Served, ATakenPortIsAnErrorOnlyWhenItWasAskedFor) {
  config::Config config;
  config.http.port = port.number;
  EXPECT_NE(make_server(config, folder.path()), nullptr);
  config.http.mode = config::HttpOptions::Mode::on;
  const std::string message = thrown<UsageError>([&] { make_server(config, folder.path()); });
  EXPECT_NE(message.find("another port"), message.npos) << message;
}

}  // namespace
}  // namespace saccade::server
