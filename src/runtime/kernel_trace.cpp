#include "runtime/kernel_trace.h"

#include <algorithm>
#include <chrono>
#include <cstdio>

#include "core/device.h"
#include "core/environment.h"
#include "core/errors.h"
#include "runtime/kernel_check.h"
#include "runtime/transfer.h"

namespace burnish::runtime {
namespace {

// Commas separate the fields of a line, so a shape is written as 2x3.
std::string shapes_of(const backend::KernelRequest& request) {
  std::string text;
  const auto add = [&](const Shape& shape) {
    const std::string listed = to_string(shape);
    text += shape.empty() ? "scalar" : listed.substr(1, listed.size() - 2);
    text += ' ';
  };
  for (const auto& input : request.inputs) {
    if (!input.layout.is_uniform() || request.inputs.size() == 1) add(input.layout.shape);
  }
  text += "-> ";
  for (const Type& output : request.outputs) add(output.shape);
  text.pop_back();
  std::ranges::replace(text, ',', 'x');
  return text;
}

KernelTime describe(const compile::Launch& launch) {
  std::string node = launch.request.origin;
  std::ranges::replace_if(node, [](unsigned char c) { return c == ',' || c < ' '; }, '_');
  return {std::string(launch.request.op->name()), std::string(launch.kernel->implementation()), node,
          shapes_of(launch.request), 1};
}

void write_line(std::string_view event, const std::string& device, const KernelTime& time, std::string_view ending) {
  const std::string line = fmt::format("burnish_verbose,{},{},{},{},{},{}{}\n", event, device, time.kernel,
                                       time.implementation, time.node, time.shapes, ending);
  std::fputs(line.c_str(), stderr);
  std::fflush(stderr);
}

}  // namespace

compile::LaunchHook launch_hook_for(const Target& target) {
  const bool verbose = is_switched_on("BURNISH_VERBOSE");
  if (!verbose && !target.profile && !target.check_kernels) return {};
  return [verbose, target, device = device_of(target)](const compile::Launch& launch,
                                                       const backend::Arguments& arguments) {
    KernelTime time = describe(launch);
    if (verbose) write_line("start", target.device, time, "");
    std::optional<KernelCheck> check;
    if (target.check_kernels) check.emplace(device, launch.request, arguments);
    if (device != nullptr) device->synchronize();
    const auto start = std::chrono::steady_clock::now();
    launch.kernel->launch(arguments);
    if (device != nullptr) device->synchronize();
    time.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    if (const auto difference =
            check ? check->first_difference(arguments, launch.kernel->rounds_operands()) : std::nullopt) {
      fail("the kernel {} ({}) for {} with shapes {} is wrong: {}", time.kernel, time.implementation,
           time.node.empty() ? "an unnamed node" : time.node, time.shapes, *difference);
    }
    if (verbose) write_line("exec", target.device, time, fmt::format(",{:.6f}", time.seconds * 1e3));
    if (target.profile) target.profile->add(time);
  };
}

}  // namespace burnish::runtime
