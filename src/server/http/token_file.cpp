#include "server/http/token_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <openssl/rand.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>

#include "base/error.h"
#include "base/files.h"
#include "base/storage/state_folder.h"
#include "base/text.h"
#include "server/http/descriptor.h"

namespace saccade::server {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(const fs::path& path, const std::string& cause) {
  throw Error(fmt::format("{}: cannot keep a token there: {}", path.string(), cause));
}

std::string write_new_token(const fs::path& path) {
  std::array<unsigned char, 24> bytes{};
  if (RAND_bytes(bytes.data(), bytes.size()) != 1) {
    fail(path, "the system gives no random numbers");
  }
  std::string token = fmt::format("{:02x}", fmt::join(bytes, ""));
  const Descriptor file(open(path.c_str(), O_WRONLY | O_TRUNC | O_NOFOLLOW | O_CLOEXEC));
  if (!file || dprintf(file.get(), "%s\n", token.c_str()) < 0 || fsync(file.get()) != 0) {
    const std::string cause = system_message(errno);
    // A part of a token would be easy to guess.
    unlink(path.c_str());
    fail(path, cause);
  }
  return token;
}

}  // namespace

Secret keep_token(const fs::path& path) {
  if (const std::error_code fault = make_state_folder(path.parent_path())) {
    fail(path, fault.message());
  }
  const Descriptor file(
      open(path.c_str(), O_RDONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600));
  struct stat facts{};
  if (!file || fstat(file.get(), &facts) != 0) {
    fail(path, system_message(errno));
  }
  // In a folder that others can write to, one of them could choose the token.
  if (!S_ISREG(facts.st_mode) || facts.st_uid != geteuid()) {
    fail(path, "it is not a file of this user's; remove it, or change state_folder");
  }
  // The lock gives one token to daemons that start together.
  if (((facts.st_mode & (S_IRWXG | S_IRWXO)) != 0 && fchmod(file.get(), 0600) != 0) ||
      flock(file.get(), LOCK_EX) != 0) {
    fail(path, system_message(errno));
  }
  const std::string kept(trim(read_text_file(path, 1024)));
  return Secret(kept.empty() ? write_new_token(path) : kept);
}

}  // namespace saccade::server
