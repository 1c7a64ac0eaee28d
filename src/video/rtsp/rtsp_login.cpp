#include "video/rtsp/rtsp_login.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <vector>

extern "C" {
#include <libavutil/base64.h>
#include <libavutil/hash.h>
#include <libavutil/random_seed.h>
}

#include "base/text.h"
#include "video/camera/camera_error.h"
#include "video/libav/libav.h"

namespace saccade::video {
namespace {

using Offer = RtspLogin::Offer;

struct Algorithm {
  std::string_view name;  // In lower case, without dashes.
  const char* in_libav;
};

// The weakest first.
constexpr std::array<Algorithm, 3> algorithms{
    {{"md5", "MD5"}, {"sha256", "SHA256"}, {"sha512256", "SHA512/256"}}};

bool is_per_session(const Offer& offer) {
  return lower_case(offer["algorithm"]).ends_with("-sess");
}

const Algorithm* algorithm_of(const Offer& offer) {
  std::string name = lower_case(offer["algorithm"]);
  name.resize(name.size() - (is_per_session(offer) ? 5 : 0));
  std::erase_if(name, [](char letter) { return letter == '-' || letter == '/'; });
  const auto found = std::ranges::find(algorithms, name.empty() ? "md5" : name, &Algorithm::name);
  return found == algorithms.end() ? nullptr : &*found;
}

// 0 for an offer that is not understood.
std::ptrdiff_t strength(const Offer& offer) {
  if (offer.scheme == "digest" && algorithm_of(offer) != nullptr) {
    return 2 + (algorithm_of(offer) - algorithms.data());
  }
  return offer.scheme == "basic" ? 1 : 0;
}

std::string_view take_until(std::string_view& text, std::string_view ends) {
  const std::string_view taken = text.substr(0, text.find_first_of(ends));
  text.remove_prefix(taken.size());
  return taken;
}

void skip(std::string_view& text, std::string_view signs) {
  text.remove_prefix(std::min(text.find_first_not_of(signs), text.size()));
}

std::string take_value(std::string_view& text) {
  skip(text, "= \t");
  if (!text.starts_with('"')) {
    return std::string(take_until(text, ", \t"));
  }
  std::string value;
  std::size_t at = 1;
  for (; at < text.size() && text[at] != '"'; ++at) {
    at += text[at] == '\\' && at + 1 < text.size() ? 1 : 0;
    value += text[at];
  }
  text.remove_prefix(std::min(at + 1, text.size()));
  return value;
}

// One header may hold several offers. A word with no value starts the next.
void read_offers(std::string_view text, std::vector<Offer>& offers) {
  for (skip(text, ", \t"); !text.empty(); skip(text, ", \t")) {
    const std::string word = lower_case(take_until(text, "=, \t"));
    skip(text, " \t");
    if (text.starts_with('=') && !offers.empty()) {
      offers.back().parameters[word] = take_value(text);
    } else {
      offers.push_back({word, {}});
      skip(text, "=");
    }
  }
}

std::string in_quotes(std::string_view text) {
  std::string result = "\"";
  for (const char letter : text) {
    result += letter == '"' || letter == '\\' ? "\\" : "";
    result += letter == '\r' || letter == '\n' ? ' ' : letter;
  }
  return result + '"';
}

std::string base64(std::string_view bytes) {
  std::string text(AV_BASE64_SIZE(bytes.size()), '\0');
  av_base64_encode(text.data(), static_cast<int>(text.size()),
                   reinterpret_cast<const std::uint8_t*>(bytes.data()),
                   static_cast<int>(bytes.size()));
  text.pop_back();
  return text;
}

std::string hash(const Algorithm& algorithm, std::string_view text) {
  AVHashContext* made = nullptr;
  check_libav(av_hash_alloc(&made, algorithm.in_libav), "compute a digest");
  const std::unique_ptr<AVHashContext, AvFreer<av_hash_freep>> context(made);
  av_hash_init(made);
  av_hash_update(made, reinterpret_cast<const std::uint8_t*>(text.data()), text.size());
  std::array<char, 2 * AV_HASH_MAX_SIZE + 1> digits{};
  av_hash_final_hex(made, reinterpret_cast<std::uint8_t*>(digits.data()), digits.size());
  return digits.data();
}

std::string_view choose_protection(std::string_view offered) {
  std::string_view chosen;
  while (!offered.empty() && chosen != "auth") {
    const std::string one = lower_case(take_field(offered, ','));
    chosen = one == "auth" ? "auth" : one == "auth-int" ? "auth-int" : chosen;
  }
  return chosen;
}

}  // namespace

std::string Offer::operator[](const std::string& name) const {
  const auto found = parameters.find(name);
  return found == parameters.end() ? "" : found->second;
}

bool RtspLogin::challenge(const RtspMessage& refusal) {
  std::vector<Offer> offers;
  for (const auto& [name, value] : refusal.headers) {
    if (name == "www-authenticate") {
      read_offers(value, offers);
    }
  }
  if (offers.empty() || (username_.empty() && password_.empty())) {
    return false;
  }
  const Offer& best = *std::ranges::max_element(offers, {}, strength);
  if (strength(best) == 0) {
    const std::string asked = redact(best.scheme + ' ' + best["algorithm"]);
    throw CameraError(CameraFault::unreachable,
                      fmt::format("the server asks for a login by {}; set it to Digest or Basic",
                                  printable(trim(asked).substr(0, 40))));
  }
  const bool is_first = offer_.scheme.empty();
  const bool is_stale = lower_case(best["stale"]) == "true";
  offer_ = best;
  client_nonce_ = fmt::format("{:08x}{:08x}", av_get_random_seed(), av_get_random_seed());
  uses_ = 0;
  ++refusals_;
  return is_first || (was_accepted_ && refusals_ == 1) || (is_stale && refusals_ <= 2);
}

void RtspLogin::note_accepted() {
  was_accepted_ = !offer_.scheme.empty();
  refusals_ = 0;
}

std::string RtspLogin::authorization(std::string_view method, std::string_view uri) {
  if (offer_.scheme == "basic") {
    return "Basic " + base64(username_ + ':' + password_.reveal());
  }
  return offer_.scheme.empty() ? "" : digest(method, uri);
}

std::string RtspLogin::digest(std::string_view method, std::string_view uri) {
  const Algorithm& algorithm = *algorithm_of(offer_);
  const auto mix = [&](const std::vector<std::string>& parts) {
    return hash(algorithm, join(parts, ":"));
  };
  const std::string nonce = offer_["nonce"];
  const std::string count = fmt::format("{:08x}", ++uses_);
  const std::string protection(choose_protection(offer_["qop"]));

  std::string secret = mix({username_, offer_["realm"], password_.reveal()});
  if (is_per_session(offer_)) {
    secret = mix({secret, nonce, client_nonce_});
  }
  std::string request = fmt::format("{}:{}", method, uri);
  request = protection == "auth-int" ? mix({request, mix({})}) : mix({request});
  const std::string response =
      protection.empty() ? mix({secret, nonce, request})
                         : mix({secret, nonce, count, client_nonce_, protection, request});

  std::string text = fmt::format("Digest username={}, realm={}, nonce={}, uri={}, response=\"{}\"",
                                 in_quotes(username_), in_quotes(offer_["realm"]), in_quotes(nonce),
                                 in_quotes(uri), response);
  if (const std::string name = offer_["algorithm"]; !name.empty()) {
    text += ", algorithm=" + name;
  }
  if (offer_.parameters.contains("opaque")) {
    text += ", opaque=" + in_quotes(offer_["opaque"]);
  }
  if (!protection.empty()) {
    text += fmt::format(", qop={}, nc={}", protection, count);
  }
  if (!protection.empty() || is_per_session(offer_)) {
    text += fmt::format(", cnonce=\"{}\"", client_nonce_);
  }
  return text;
}

}  // namespace saccade::video
