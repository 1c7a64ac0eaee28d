#include "config/fields.h"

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
  // A key with no value may have that value inside it.
  std::string path = member.path();
  if (member.is_null()) {
    path.replace(path.size() - node.key.size(), node.key.size(), first_word(node.key));
  }
  node.key_place.refuse(path, advice.empty() ? "unknown key; the keys here are " + join(keys, ", ")
                                             : "unknown key" + did_you_mean(advice));
}

}  // namespace saccade::config
