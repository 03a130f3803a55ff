#pragma once

#include "block.h"

namespace simulator {

/// The block that is running.
SimulatedBlock& running_block();

/// Runs each thread of each block as a coroutine, so that barriers and shuffles work. Throws if only some of the
/// threads that should meet at one do.
void run_grid(void (*kernel)(void**), void** parameters, unsigned blocks, unsigned threads);

}  // namespace simulator
