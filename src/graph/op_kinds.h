#pragma once

#include "graph/node.h"

namespace burnish::ir {

template <class... Ops>
bool is_one_of(const Op& op) {
  return ((dynamic_cast<const Ops*>(&op) != nullptr) || ...);
}

}  // namespace burnish::ir
