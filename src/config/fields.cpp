#include "config/fields.h"

#include <fmt/core.h>

#include "base/secrets.h"
#include "config/schema.h"

namespace saccade::config {

// Wrong indentation puts a real key in the wrong section, so its own place is the best advice.
void refuse_key(const Value& member, const std::vector<std::string>& keys) {
  const Node& node = member.node();
  std::string advice = nearest(node.key, keys);
  for (const std::string& known : known_keys()) {
    if (known.ends_with("." + lower_case(node.key))) {
      advice = known;
      break;
    }
  }
  node.key_place.refuse(without_credentials(member.path()),
                        fmt::format("unknown key; did you mean {}?", advice));
}

}  // namespace saccade::config
