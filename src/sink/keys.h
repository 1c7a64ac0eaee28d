#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "sink/remote/address.h"
#include "sink/sink_types.h"

// Readers for the keys that several types of sink have. No reader's message, here or in a sink's
// own file, may show a URL, a header or a password: each is often the secret.
namespace saccade::sink {

using Fields = config::Fields<SinkOptions>;
using config::Value;

Fields joined(std::initializer_list<Fields> lists);

// Of letters, digits and those characters, and not empty.
bool is_word(std::string_view text, std::string_view also, std::size_t longest);

// These three never show the value.
std::string secret_text(const Value& value);
std::string one_line(const Value& value);
std::vector<Value> secret_members(const Value& value);

// In bytes.
std::uint64_t read_megabytes(const Value& value, double least);

// With that scheme, or its secure form.
Address read_url(const Value& value, SinkOptions& options, const std::string& scheme);
std::string_view missing_url(const SinkOptions& options);

// The username, the password and the TLS files. They follow `url`.
Fields login_fields();

// What every remote sink has.
Fields spool_fields();

}  // namespace saccade::sink
