#pragma once

#include "tasks/pipeline.h"

namespace burnish::run {

using TakeAnswer = std::function<void(const Answer&)>;

/// Passes the loader's answers on, in order, each behind the cells that tell which row it is of: its identifiers, the
/// columns that were ignored, and any text that the task asks for.
TakeAnswer beside_own_cells(const tasks::Pipeline& pipeline, const feed::Loader& loader, const TakeAnswer& take);

}  // namespace burnish::run
