#include "model/store/fetch.h"

#include "model/store/model_store.h"

namespace saccade::model {

FetchedModel fetch_model(const std::string& name) {
  return default_store().fetch(name);
}

}  // namespace saccade::model
