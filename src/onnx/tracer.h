#pragma once

#include <exception>

#include "onnx/description.h"
#include "onnx/widening.h"

namespace burnish::importer {

/// One trace of a loop's body cannot stand for all of its steps.
struct NeedsUnrolling : std::exception {};

/// One tracing of a linked model: what each slot holds so far.
class Tracer {
 public:
  Tracer(int slots, const ir::Values& weights, ir::Reader& reader, Tracing tracing)
      : items_(slots), weights_(weights), reader_(&reader), tracing_(std::move(tracing)) {}

  /// Prepares to trace the main graph on inputs that need not have the batch size that it fixes.
  void widen(const GraphDef& graph, const ir::Values& inputs);

  /// Null unless batch norms are to update their statistics, which they cannot inside a loop.
  ir::Values* statistics() const { return is_in_loop_ || is_inference() ? nullptr : tracing_.statistics; }

  /// True if operators are to ignore the training mode that the file may ask for.
  bool is_inference() const { return tracing_.is_inference; }

  /// Traces the main graph or a subgraph, which sees the values of the graphs around it.
  Items run(const GraphDef& graph, const Items& arguments);

  /// Traces a loop's body once, with `variables` standing for what changes from step to step.
  /// Throws NeedsUnrolling if it needs their contents, or draws random numbers.
  Items run_for_all_steps(const GraphDef& body, const Items& arguments, const ir::Values& variables);

  /// Rejects a model that has unrolled too many.
  void count_unrolled_step();

  /// Rejects a model that traces to too much. Call it before building `parts` pieces of about `size` operands each.
  void count_parts(int64_t parts, int64_t size);

  const Item& item(const Name& name) const { return items_[name.slot]; }
  Array read(const ir::Value& value) const;

  struct Draw {
    ir::Value key;
    uint64_t stream;
  };

  /// What makes one node's random numbers differ from all others.
  Draw next_draw();

 private:
  void run(const NodeDef& node);
  Items import_widened(const NodeDef& node);

  Items items_;
  const ir::Values& weights_;
  ir::Reader* reader_;
  Tracing tracing_;
  std::shared_ptr<const Widening> widening_;
  uint64_t draws_ = 0;
  bool is_in_loop_ = false;
  ir::Values loop_variables_;
  int64_t unrolled_steps_ = 0;
  std::shared_ptr<int64_t> operands_ = std::make_shared<int64_t>(0);  // a loop's attempts that fail count too
};

}  // namespace burnish::importer
