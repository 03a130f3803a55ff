#pragma once

#include "compile/plan.h"
#include "runtime/function.h"

namespace burnish::runtime {

/// What BURNISH_VERBOSE and the target's profile and checks ask to be done around each launch. Empty if nothing.
compile::LaunchHook launch_hook_for(const Target& target);

}  // namespace burnish::runtime
