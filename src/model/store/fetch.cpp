#include "model/store/fetch.h"

#include "base/error.h"
#include "model/store/model_store.h"

namespace saccade::model {

FetchedModel fetch_model(const std::string& name) {
  return default_store().fetch(name);
}

bool is_fetched(const std::string& name) try {
  const ModelStore store = default_store();
  return store.holds(store.catalog().find(name.empty() ? store.catalog().default_name : name));
} catch (const UsageError&) {
  return false;
}

}  // namespace saccade::model
