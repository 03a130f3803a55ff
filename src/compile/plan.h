#pragma once

#include <span>
#include <string>

#include "backend/backend.h"
#include "graph/graph.h"

namespace burnish::compile {

/// A block of memory that kernels read or write.
struct Buffer {
  enum class Home : uint8_t { Arena, Input, Output, Constant };

  Home home = Home::Arena;
  size_t bytes = 0;

  /// The offset in the arena, or the number of the input or output.
  size_t place = 0;
  std::shared_ptr<void> constant;  // in the back end's memory
};

/// One kernel launch.
struct Launch {
  struct Source {
    size_t buffer, byte_offset;
  };

  backend::KernelRequest request;
  backend::KernelPtr kernel;
  std::vector<Source> inputs;
  std::vector<size_t> outputs;
  std::optional<size_t> scratch;
  bool is_nested = false;

  /// The plan's outputs whose memory no later launch touches.
  std::vector<size_t> finished;
};

/// Stands in for a launch, to trace, time or check it.
using LaunchHook = std::function<void(const Launch&, const backend::Arguments&)>;

/// Is given the number of an output of a plan.
using OutputReady = std::function<void(size_t)>;

/// A kernel that runs a plan of its own. A hook sees the launches of that plan, not this one.
class NestedKernel : public backend::Kernel {
 public:
  virtual void run(const backend::Arguments& arguments, const LaunchHook& hook) const = 0;
  void launch(const backend::Arguments& arguments) const final { run(arguments, {}); }
};

/// A graph as a list of launches over planned memory. It owns no arena, so any number of runs may share it.
struct Plan {
  std::vector<Buffer> buffers;
  std::vector<Launch> launches;
  Types outputs;
  size_t arena_bytes = 0;

  void run(void* const* inputs, void* const* outputs, void* arena, const LaunchHook& hook = {},
           const OutputReady& on_ready = {}) const {
    run_part(launches, inputs, outputs, arena, hook, on_ready);
  }
  void run_part(std::span<const Launch> part, void* const* inputs, void* const* outputs, void* arena,
                const LaunchHook& hook, const OutputReady& on_ready = {}) const;
};

struct PlanOptions {
  int threads = 1;

  /// Output `i` will be the same memory as input `overwrites[i]`, where that is given and not negative.
  std::vector<int> overwrites;

  /// Values that are computed before all else, for the exceptions that they may throw.
  ir::Values checks;
};

/// Optimises, schedules and lowers a graph, and plans its memory.
Plan make_plan(const ir::Graph& graph, const backend::Backend& backend, const PlanOptions& options);

}  // namespace burnish::compile
