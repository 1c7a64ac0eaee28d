#include <fmt/core.h>
#include <librdkafka/rdkafka.h>

#include <algorithm>
#include <array>
#include <sstream>
#include <utility>
#include <vector>

#include "base/log.h"
#include "base/text.h"
#include "sink/keys.h"
#include "sink/remote/tls_files.h"
#include "sink/remote/transport.h"

namespace saccade::sink {
namespace {

using Clock = std::chrono::steady_clock;
using Code = rd_kafka_resp_err_t;
using ErrorText = std::array<char, 512>;

constexpr int poll_milliseconds = 20;
constexpr int probe_milliseconds = 200;
constexpr std::size_t messages_in_flight = 1000;

template <auto Release>
struct Releaser {
  void operator()(auto* handle) const { Release(handle); }
};

void destroy_producer(rd_kafka_t* producer) {
  rd_kafka_purge(
      producer, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT | RD_KAFKA_PURGE_F_NON_BLOCKING);
  rd_kafka_destroy(producer);
}

using Configuration = std::unique_ptr<rd_kafka_conf_t, Releaser<rd_kafka_conf_destroy>>;
using Producer = std::unique_ptr<rd_kafka_t, Releaser<destroy_producer>>;

bool is_secret_kafka_property(const std::string& name) {
  constexpr std::array<std::string_view, 5> words{"password", "secret", "key.pem", "jaas",
                                                  "oauthbearer.config"};
  return std::any_of(words.begin(), words.end(),
                     [&](std::string_view word) { return name.find(word) != name.npos; });
}

void set(const Configuration& configuration, const std::string& name, const std::string& value) {
  ErrorText fault{};
  const rd_kafka_conf_res_t result = rd_kafka_conf_set(configuration.get(), name.c_str(),
                                                       value.c_str(), fault.data(), fault.size());
  if (result == RD_KAFKA_CONF_UNKNOWN) {
    throw Error("librdkafka has no such property");
  }
  if (result != RD_KAFKA_CONF_OK) {
    throw Error(is_secret_kafka_property(name) ? "librdkafka does not accept it"
                                               : redact(fault.data()));
  }
}

bool is_idempotent(const Configuration& configuration) {
  std::array<char, 8> value{};
  std::size_t size = value.size();
  rd_kafka_conf_get(configuration.get(), "enable.idempotence", value.data(), &size);
  return std::string_view(value.data()) == "true";
}

void log_line(const rd_kafka_t* /*producer*/, int /*level*/, const char* /*area*/,
              const char* line) {
  try {
    if (log::enabled(log::Level::debug)) {
      log::debug("librdkafka: {}", redact(line));
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): there is nowhere to say it.
  }
}

bool sets(const Settings& properties, std::string_view name) {
  return std::ranges::count(properties, name, &Settings::value_type::first) > 0;
}

// librdkafka has the same code for a connection that breaks, and for a mechanism that is not on
// offer. Neither counts against an account.
bool is_refused_login(int code, std::string_view reason) {
  return code == RD_KAFKA_RESP_ERR__AUTHENTICATION && reason.find("Local: ") == reason.npos &&
         reason.find("handshake failed") == reason.npos;
}

// librdkafka retries for ever and in order. The partitioner is the one that Java's clients use.
Configuration configure(const Settings& properties) {
  Configuration configuration(rd_kafka_conf_new());
  const Settings defaults{{"client.id", "saccade"},
                          {"enable.idempotence", "true"},
                          {"message.timeout.ms", "0"},
                          {"partitioner", "murmur2_random"},
                          {"socket.keepalive.enable", "true"},
                          {"socket.nagle.disable", "true"},
                          {"log.connection.close", "false"},
                          {"reconnect.backoff.max.ms", "5000"}};
  for (const Settings* settings : {&defaults, &properties}) {
    for (const auto& [name, value] : *settings) {
      set(configuration, name, value);
    }
  }
  // Otherwise it would repeat a refused password before the refusal has been polled for.
  if (sets(properties, "sasl.password") && !sets(properties, "reconnect.backoff.ms") &&
      !sets(properties, "reconnect.backoff.max.ms")) {
    set(configuration, "reconnect.backoff.ms", "2000");
  }
  // Either keeps a message from overtaking one that failed.
  if (is_idempotent(configuration)) {
    set(configuration, "enable.gapless.guarantee", "true");
  } else {
    set(configuration, "max.in.flight.requests.per.connection", "1");
  }
  rd_kafka_conf_set_log_cb(configuration.get(), log_line);
  return configuration;
}

Producer make_producer(Configuration configuration) {
  ErrorText fault{};
  Producer producer(
      rd_kafka_new(RD_KAFKA_PRODUCER, configuration.get(), fault.data(), fault.size()));
  if (!producer) {
    throw Error(redact(fault.data()));
  }
  [[maybe_unused]] const rd_kafka_conf_t* now_the_producers = configuration.release();
  return producer;
}

bool blames_the_record(Code code) {
  return code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE || code == RD_KAFKA_RESP_ERR_INVALID_RECORD ||
         code == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE;
}

class Kafka : public Transport {
 public:
  explicit Kafka(RemoteOptions options) : options_(std::move(options)) {}

  std::size_t window() const override { return messages_in_flight; }

  void send(std::span<const Message> messages, Receipts& receipts) override {
    connect();
    outcomes_.assign(messages.size(), std::nullopt);
    const Code refusal = produce(messages);
    wait_for_outcomes(receipts);
    if (refusal != RD_KAFKA_RESP_ERR_NO_ERROR) {
      fail(refusal);
    }
  }

  bool keep_alive(Receipts& receipts) override {
    connect();
    poll(0);
    if (down_ && Clock::now() >= next_probe_) {
      next_probe_ = Clock::now() + std::chrono::seconds(2);
      down_ = !answers();
    }
    if (down_) {
      receipts.complain(complaint());
    }
    return !down_;
  }

 private:
  void connect() {
    if (producer_) {
      return;
    }
    Configuration configuration = configure(options_.properties);
    set(configuration, "bootstrap.servers", options_.brokers);
    rd_kafka_conf_set_opaque(configuration.get(), this);
    rd_kafka_conf_set_dr_msg_cb(
        configuration.get(), [](rd_kafka_t*, const rd_kafka_message_t* message, void*) {
          *static_cast<std::optional<Code>*>(message->_private) = message->err;
        });
    rd_kafka_conf_set_error_cb(configuration.get(),
                               [](rd_kafka_t*, int code, const char* reason, void* self) {
                                 static_cast<Kafka*>(self)->note_error(code, reason);
                               });
    try {
      producer_ = make_producer(std::move(configuration));
    } catch (const Error& error) {
      // librdkafka does not name a file that is missing.
      throw Error(tls_file_problem(options_.properties).value_or(error.what()));
    }
  }

  // Only its end keeps a producer from logging in again.
  void poll(int milliseconds) {
    rd_kafka_poll(producer_.get(), milliseconds);
    if (std::exchange(password_refused_, false)) {
      producer_.reset();
      down_ = true;
      throw Busy(complaint(), pause_after_failed_login);
    }
  }

  // That all brokers are down says less than the error before it.
  void note_error(int code, std::string_view reason) {
    if (password_refused_) {
      return;
    }
    password_refused_ =
        is_refused_login(code, reason) && sets(options_.properties, "sasl.password");
    down_ |= code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN;
    if (code != RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN || last_error_[0] == '\0') {
      last_error_ = {};
      reason.substr(0, reason.find(" (after ")).copy(last_error_.data(), last_error_.size() - 1);
    }
  }

  std::string complaint() const {
    return last_error_[0] != '\0'
               ? redact(last_error_.data())
               : fmt::format("nothing has been confirmed for {} s; does the topic exist?",
                             options_.timeout);
  }

  bool answers() const {
    const rd_kafka_metadata_t* metadata = nullptr;
    if (rd_kafka_metadata(producer_.get(), 0, nullptr, &metadata, probe_milliseconds) !=
        RD_KAFKA_RESP_ERR_NO_ERROR) {
      return false;
    }
    rd_kafka_metadata_destroy(metadata);
    return true;
  }

  // Stops at the first message that librdkafka does not take, and returns why.
  Code produce(std::span<const Message> messages) {
    for (std::size_t index = 0; index < messages.size(); ++index) {
      const Message& message = messages[index];
      const std::string& key = message.source.empty() ? message.type : message.source;
      const Code code = rd_kafka_producev(
          producer_.get(), RD_KAFKA_VTYPE_TOPIC, options_.topic.c_str(), RD_KAFKA_VTYPE_MSGFLAGS,
          RD_KAFKA_MSG_F_COPY, RD_KAFKA_VTYPE_KEY, key.data(), key.size(), RD_KAFKA_VTYPE_VALUE,
          message.json.data(), message.json.size(), RD_KAFKA_VTYPE_OPAQUE, &outcomes_[index],
          RD_KAFKA_VTYPE_END);
      if (code != RD_KAFKA_RESP_ERR_NO_ERROR) {
        outcomes_.resize(index);
        return code;
      }
    }
    return RD_KAFKA_RESP_ERR_NO_ERROR;
  }

  void wait_for_outcomes(Receipts& receipts) {
    auto next = outcomes_.begin();
    auto progress_at = Clock::now();
    while (next != outcomes_.end() && !receipts.stopping()) {
      poll(poll_milliseconds);
      const auto open = std::find_if(next, outcomes_.end(), [](const std::optional<Code>& code) {
        return code != RD_KAFKA_RESP_ERR_NO_ERROR;
      });
      if (open != next) {
        receipts.confirm(open - std::exchange(next, open));
        progress_at = Clock::now();
        down_ = false;
        last_error_ = {};
      }
      if (next != outcomes_.end() && next->has_value()) {
        fail(first_cause(next));
      }
      if (down_ || Clock::now() - progress_at > std::chrono::duration<double>(options_.timeout)) {
        receipts.complain(complaint());
      }
    }
  }

  // One message's failure makes the producer give up on the others.
  Code first_cause(std::vector<std::optional<Code>>::iterator first) {
    const auto blamed = std::find_if(first, outcomes_.end(), [](const std::optional<Code>& code) {
      return code && blames_the_record(*code);
    });
    return blamed != outcomes_.end() ? **blamed : **first;
  }

  // The next attempt gets a new producer, with nothing of this one's in flight.
  [[noreturn]] void fail(Code code) {
    producer_.reset();
    if (blames_the_record(code)) {
      throw Refusal(rd_kafka_err2str(code));
    }
    throw Error(rd_kafka_err2str(code));
  }

  RemoteOptions options_;
  std::vector<std::optional<Code>> outcomes_;  // The producer points into it.
  ErrorText last_error_{};
  bool down_ = false;
  bool password_refused_ = false;
  Clock::time_point next_probe_;
  Producer producer_;
};

std::unique_ptr<Transport> make_kafka(const RemoteOptions& options,
                                      const std::filesystem::path& /*spool*/) {
  return std::make_unique<Kafka>(options);
}

void read_brokers(const Value& value, SinkOptions& options) {
  std::vector<std::string> brokers;
  for (const Value& item : value.is_scalar() ? std::vector{value} : value.items()) {
    std::istringstream list(one_line(item));
    for (std::string broker; std::getline(list, broker, ',');) {
      brokers.emplace_back(trim(broker));
      if (!is_word(brokers.back(), ".-_:[]", 300) || !parse_address("tcp://" + brokers.back())) {
        item.refuse("expected HOST:PORT; TLS and passwords go in `properties`");
      }
    }
  }
  std::sort(brokers.begin(), brokers.end());
  options.remote.brokers = join(brokers, ",");
}

void read_topic(const Value& value, SinkOptions& options) {
  options.remote.topic = value.text();
  if (!is_word(options.remote.topic, "._-", 249)) {
    value.mismatch("up to 249 letters, digits, dots, underscores and hyphens");
  }
}

void check_property(const Value& member, const std::string& name, const std::string& value) {
  const auto is = [&](std::string_view property) {
    return name == property || name == fmt::format("topic.{}", property);
  };
  if (is("bootstrap.servers") || is("metadata.broker.list")) {
    member.refuse("give the brokers as `brokers`");
  }
  if (is("transactional.id") || is("delivery.report.only.error") || is("enabled_events") ||
      ((is("acks") || is("request.required.acks")) && trim(value) == "0")) {
    member.refuse("with this, records could not be confirmed");
  }
  try {
    set(Configuration(rd_kafka_conf_new()), name, value);
  } catch (const Error& error) {
    member.refuse(error.what());
  }
}

void read_properties(const Value& value, SinkOptions& options) {
  for (const Value& member : secret_members(value)) {
    const std::string name = lower_case(member.node().key);
    if (!is_word(name, "._", 256)) {
      value.refuse("expected names and values, such as `security.protocol: ssl`");
    }
    const std::string text = secret_text(member);
    if (is_secret_kafka_property(name)) {
      options.remote.secrets.emplace_back(text);
    }
    check_property(member, name, text);
    options.remote.properties.emplace_back(name, text);
  }
  // A producer reads its certificates as it is made, and those may come later. One that has no
  // brokers connects to none.
  if (!options.remote.properties.empty() && !tls_file_problem(options.remote.properties)) {
    try {
      make_producer(configure(options.remote.properties));
    } catch (const Error& error) {
      value.refuse(error.what());
    }
  }
}

// Older versions repeat their nonce in SCRAM's last message, which newer brokers refuse.
std::string caution_of_scram(const RemoteOptions& options) {
  constexpr int first_correct_version = 0x020601ff;
  const auto is_scram = [](const Settings::value_type& property) {
    return property.first.starts_with("sasl.mechanism") &&
           lower_case(trim(property.second)).starts_with("scram");
  };
  if (rd_kafka_version() >= first_correct_version ||
      std::ranges::none_of(options.properties, is_scram)) {
    return {};
  }
  return fmt::format(
      "librdkafka {} cannot log in to Kafka 4 by SCRAM; install 2.6.1 or later, as "
      "scripts/install-rdkafka does, or use the container image",
      rd_kafka_version_str());
}

Fields kafka_fields() {
  const Fields own{
      {"brokers", read_brokers}, {"properties", read_properties}, {"topic", read_topic}};
  return joined({own, spool_fields()});
}

}  // namespace

constinit const SinkType kafka_sink{
    .name = "kafka",
    .fields = kafka_fields,
    .missing = [](const SinkOptions& options) -> std::string_view {
      return options.remote.brokers.empty() ? "brokers" : "";
    },
    .records = events_alone,
    .make_transport = make_kafka,
    .caution = caution_of_scram,
};

}  // namespace saccade::sink
