#include "burnish/hub.h"

#include "hub/fetch.h"

namespace burnish {

std::string fetch_model(const std::string& name, const FetchOptions& options) { return hub::fetch(name, options); }

}  // namespace burnish
