#pragma once

#include "graph/node.h"

namespace burnish::api {

/// The leaf for an array wherever it is: a constant on the host, and otherwise one that the passes cannot look into.
ir::Value leaf_of(const Array& array);

/// No array if the value is not such a leaf.
Array array_in_leaf(const ir::Value& value);

/// That of the first of the values' leaves that is on one. Null if all are on the host.
const Device* device_behind(const ir::Values& values);

}  // namespace burnish::api
