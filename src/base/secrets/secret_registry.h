#pragma once

#include <memory>
#include <string>
#include <string_view>

// The secrets that are alive, and where they occur in a text. For what masks or logs them.
namespace saccade {

inline constexpr std::string_view secret_mask = "***";

// Masking the password "1" or "camera" in a sentence of ours would spoil the sentence, and the gap
// would give the password away. So the shorter a secret, the more its surroundings count:
//
//   secret                                      own text          foreign text
//   8 or more characters, not just one word     anywhere          anywhere
//   one word of 8 to 15 letters                 as a credential   anywhere
//   4 to 7 characters                           as a credential   as a whole word
//   shorter                                     as a credential   as a credential
//
// A credential stands between ':' and '@', or follows ':' inside base64.
enum class Author { own, foreign };

// The text counts as a secret until the last copy of the pointer is gone.
std::shared_ptr<const std::string> register_secret(std::string text);

// Masks each living secret, whether it is plain, percent-encoded in any part, or inside base64.
std::string mask_secrets(std::string_view text, Author author);

// redact(), which takes all text for foreign.
std::string redact(std::string_view text, Author author);

}  // namespace saccade
