#include "runtime/devices.h"

#include <charconv>

#include "backend/cpu/cpu_backend.h"
#include "backend/cuda/cuda_backend.h"
#include "core/errors.h"
#include "core/processors.h"
#include "runtime/function.h"

namespace burnish::runtime {
namespace {

cuda::Precision precision_named(const std::string& name) {
  if (name == "fp32") return cuda::Precision::Float32;
  if (name == "tf32") return cuda::Precision::TensorFloat32;
  if (name == "bf16") return cuda::Precision::BFloat16;
  reject("'{}' is not a precision; use fp32, tf32, bf16 or int8", name);
}

// Negative if the name is not a GPU's.
int ordinal_in(std::string_view device) {
  constexpr std::string_view kPrefix = "cuda:";
  if (!device.starts_with(kPrefix)) return device == "cuda" ? 0 : -1;
  int ordinal = -1;
  const char* end = device.data() + device.size();
  return std::from_chars(device.data() + kPrefix.size(), end, ordinal).ptr == end ? ordinal : -1;
}

}  // namespace

const backend::Backend& backend_for(const std::string& device, const std::string& precision) {
  if (precision == "int8" && device == "cpu") return cpu::int8_cpu_backend();
  if (precision == "int8" && ordinal_in(device) >= 0)
    reject("only the CPU computes in int8; on '{}' use the precision bf16, tf32 or fp32", device);
  const cuda::Precision chosen = precision_named(precision == "int8" ? "fp32" : precision);
  if (device == "cpu")
    return cpu::cpu_backend(chosen == cuda::Precision::BFloat16 ? cpu::bf16_unit() : cpu::Bf16Unit::None);
  const int ordinal = ordinal_in(device);
  if (ordinal < 0) reject("'{}' is not a device; use cpu, cuda or cuda:N", device);
  return cuda::cuda_backend(ordinal, chosen);
}

bool is_precision_used(const std::string& device, const std::string& precision) {
  return precision == "fp32" || &backend_for(device, precision) != &cpu::cpu_backend();
}

int gpu_count() { return cuda::gpu_count(); }

Target Target::unrounded() const {
  Target result = *this;
  result.precision = "fp32";
  return result;
}

Target Target::resolved() const {
  constexpr int kMostThreads = 1024;
  backend_for(device, precision);
  if (threads < 0 || threads > kMostThreads) reject("cannot use {} threads; give 1 to {}", threads, kMostThreads);
  Target result = *this;
  if (threads == 0) result.threads = available_cores();
  return result;
}

}  // namespace burnish::runtime
