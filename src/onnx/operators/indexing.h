#pragma once

#include "graph/node.h"

namespace burnish::importer {

/// `data` with row `rows[i]` replaced by row i of `updates`. Of updates to one row, the last wins.
ir::Value replace_rows(const ir::Value& data, const ir::Value& rows, const ir::Value& updates);

}  // namespace burnish::importer
