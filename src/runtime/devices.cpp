#include "runtime/devices.h"

#include "backend/cpu/cpu_backend.h"
#include "core/errors.h"
#include "core/processors.h"
#include "runtime/function.h"

namespace burnish::runtime {

const backend::Backend& backend_for(const std::string& device, const std::string&) {
  if (device == "cpu") return cpu::cpu_backend();
  if (device == "cuda" || device.starts_with("cuda:")) reject("this build has no CUDA back end; use the device cpu");
  reject("'{}' is not a device; use cpu", device);
}

Target Target::resolved() const {
  constexpr int kMostThreads = 1024;
  backend_for(device);
  if (threads < 0 || threads > kMostThreads) reject("cannot use {} threads; give 1 to {}", threads, kMostThreads);
  Target result = *this;
  if (threads == 0) result.threads = available_cores();
  return result;
}

}  // namespace burnish::runtime
