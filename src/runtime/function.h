#pragma once

#include <memory>
#include <string>
#include <vector>

#include "graph/tracing.h"
#include "runtime/profile.h"

namespace burnish::runtime {

/// Where and how graphs run.
struct Target {
  std::string device = "cpu";

  /// Zero for every core that the process may use.
  int threads = 0;

  /// If set, each kernel's time is added to it.
  std::shared_ptr<Profile> profile;

  /// Compares each tuned kernel with the reference evaluator as it runs, and throws an Error naming the first that
  /// differs. Very slow.
  bool check_kernels = false;

  /// "fp32", "bf16", on a CPU "int8", or on a GPU "tf32".
  std::string precision = "fp32";

  /// The same, with the thread count settled. Rejects an unknown device or precision and an impossible thread count.
  Target resolved() const;

  /// For results that are compared with each other. Which products a lower precision rounds depends on their sizes, and
  /// that would look like disagreement.
  Target unrounded() const;
};

/// Where a call puts the outputs that it has to allocate.
enum class Results : uint8_t { OnHost, OnDevice };

/// A traceable function, compiled for the types that it is called with and replayed from then on.
/// It may be called from several threads at once, and a call whose plan is ready never waits for another's to compile.
/// The body is traced by one thread at a time.
///
/// What is derived from the body's constants alone, such as dequantised or packed weights, is shared by all plans of
/// all functions that use the same arrays. So a constant's elements must not change while any such function lives.
///
/// On a device, each input and output may be anywhere; those that are elsewhere are copied at every call. A
/// call with no output on the host returns once its work is queued. Calls with the same arrays replay one recording.
class Function {
 public:
  /// Output `i` is written over input `overwrites[i]`, where that is given and not negative.
  explicit Function(ir::Traceable body, const Target& target = {}, std::vector<int> overwrites = {});

  Arrays operator()(const Arrays& inputs) const;

  /// Writes into the arrays of `outputs` that have the right types, and replaces the others.
  /// So a loop that keeps its outputs allocates nothing.
  /// `on_ready` is given the number of each output that has elements, once the call has no more use for its memory.
  /// On a device that is when the whole call has been queued.
  void run(const Arrays& inputs, Arrays& outputs, Results results = Results::OnHost,
           const std::function<void(size_t)>& on_ready = {}) const;

  /// The working memory that one call with these inputs needs. Compiles for them if need be.
  size_t arena_bytes(const Arrays& inputs) const;

 private:
  class Implementation;
  std::shared_ptr<Implementation> implementation_;
};

/// How many plans the functions of this process have compiled.
size_t plans_compiled();

}  // namespace burnish::runtime
