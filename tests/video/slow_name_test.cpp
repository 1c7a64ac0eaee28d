#include <dlfcn.h>
#include <gtest/gtest.h>
#include <netdb.h>

#include <atomic>
#include <thread>

#include "video/watched_camera.h"

namespace {

std::atomic<int> waiting_lookups = 0;
std::atomic<bool> may_answer = false;

}  // namespace

// Stands in for the C library's, as a name server that does not answer for one name.
extern "C" int getaddrinfo(const char* name, const char* service, const addrinfo* hints,
                           addrinfo** found) {
  if (name == nullptr || std::string_view(name) != "slow.invalid") {
    static const auto real =
        reinterpret_cast<decltype(&getaddrinfo)>(dlsym(RTLD_NEXT, "getaddrinfo"));
    return real(name, service, hints, found);
  }
  ++waiting_lookups;
  may_answer.wait(false);
  --waiting_lookups;
  return EAI_AGAIN;
}

namespace saccade::video {
namespace {

bool comes_to(int lookups) {
  for (int round = 0; round < 6000 && waiting_lookups != lookups; ++round) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return waiting_lookups == lookups;
}

TEST(SlowName, HoldsUpNeitherACameraThatStopsNorARecordingsDeadline) {
  {
    WatchedCamera camera({.url = "rtsp://slow.invalid/a"});
    ASSERT_TRUE(comes_to(1));
    camera.finish();
  }
  EXPECT_THROW(open_reader({.url = "http://slow.invalid/a.mp4", .camera = {.open_timeout = 0.1}},
                           cpu_resources()),
               Error);
  EXPECT_TRUE(comes_to(2));
  may_answer = true;
  may_answer.notify_all();
  EXPECT_TRUE(comes_to(0));
  EXPECT_EQ(probe_camera({.url = "rtsp://slow.invalid/a"}, cpu_resources()).cause,
            "cannot look up the host's name; check the URL");
}

}  // namespace
}  // namespace saccade::video
