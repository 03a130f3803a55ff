#pragma once

#include <functional>

namespace burnish::cli {

/// Does `work` in a child process that traces its kernels, and throws here whatever it throws there.
/// If the child crashes, the Error names the kernel that was running. Call this before any thread is started.
void supervise(const std::function<void()>& work);

}  // namespace burnish::cli
