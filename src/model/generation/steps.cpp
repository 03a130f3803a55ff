#include "model/generation/steps.h"

#include <algorithm>
#include <numeric>
#include <unordered_set>

#include "compile/passes.h"
#include "graph/builder.h"
#include "graph/graph.h"
#include "model/generation/window.h"

namespace burnish::model {
namespace {

// Enough for the products of a prompt to be bound by arithmetic, and few enough to waste little on its ragged end.
constexpr int64_t kTokensReadAtOnce = 32;

ir::Values chained(std::initializer_list<ir::Values> lists) {
  ir::Values all;
  for (const ir::Values& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

// From the context and the ids to the scores at every position.
Body whole_sequences(const DecoderGraph& graph, const Arrays& fixed) {
  return [graph, fixed](Trace& model, const ir::Values& arguments) {
    ir::Values inputs;
    auto context = arguments.begin();
    for (const Array& array : fixed) {
      inputs.push_back(inputs.size() == graph.ids_input ? arguments.back() : array ? ir::constant(array) : *context++);
    }
    model.tracing.is_inference = true;
    return model.tensors({graph.logits}, inputs, graph.graph);
  };
}

ir::Value as_scores(const ir::Value& logits) {
  return convert(reshape(logits, {logits.dim(0), logits.dim(-1)}), DType::Float32);
}

std::unordered_set<const ir::Node*> dependents_of(const ir::Values& sources, const std::vector<ir::NodePtr>& order) {
  std::unordered_set<const ir::Node*> found;
  for (const ir::Value& source : sources) found.insert(source.node().get());
  for (const ir::NodePtr& node : order) {
    if (std::ranges::any_of(node->inputs(), [&](const ir::Value& x) { return found.contains(x.node().get()); }))
      found.insert(node.get());
  }
  return found;
}

// The last values on the way from the context to `outputs` that nothing in `changing` affects.
ir::Values settled_by(const ir::Values& context, const ir::Values& changing, const ir::Values& outputs) {
  const std::vector<ir::NodePtr> order = ir::topological_order(outputs);
  const auto of_context = dependents_of(context, order);
  const auto changes = dependents_of(changing, order);
  ir::Values settled;
  for (const ir::NodePtr& node : order) {
    if (!changes.contains(node.get())) continue;
    for (ir::Value x : node->inputs()) {
      if (!of_context.contains(x.node().get()) || changes.contains(x.node().get())) continue;
      while (x.made_by<ir::Broadcast>() != nullptr) x = x.input(0);
      if (std::ranges::count(settled, x) == 0) settled.push_back(x);
    }
  }
  return settled;
}

// The last of the graph's inputs stand for the session's operands, and its first outputs overwrite so many inputs.
Session::Program program_of(const Session& session, ir::Graph graph, size_t overwritten = 0) {
  std::vector<int> overwrites(overwritten);
  std::iota(overwrites.begin(), overwrites.end(), 0);
  return session.compile(
      [graph = std::move(graph)](Trace& model, const ir::Values& arguments) {
        return ir::call(graph, chained({arguments, model.operands()}));
      },
      overwrites);
}

std::optional<DecoderSteps> steps_with_cache(const Session& session, const Sketch& whole) {
  const ir::Value& ids = whole.arguments.back();
  const ir::Value logits = compile::merge_common(compile::simplify(whole.results))[0];
  const int64_t read_count = std::min(kTokensReadAtOnce, ids.dim(1));
  if (!whole.reads.empty() || logits.rank() != 3 || ids.dim(1) < 2) return std::nullopt;
  const std::optional<Window> one = window_of(logits, ids, 1);
  const std::optional<Window> many = one ? window_of(logits, ids, read_count) : std::nullopt;
  if (!many || ir::types_of(many->caches) != ir::types_of(one->caches)) return std::nullopt;

  const ir::Values context = ir::part(whole.arguments, 0, whole.arguments.size() - 1);
  const ir::Values scored = chained({one->written, {as_scores(one->output)}});
  const ir::Values settled =
      settled_by(context, chained({one->caches, many->caches, {one->ids, one->start, many->ids, many->start}}),
                 chained({scored, many->written}));
  ir::Values empty;
  for (const ir::Value& cache : one->caches) empty.push_back(ir::zeros(cache.type()));
  const auto step = [&](const Window& window, const ir::Values& outputs) {
    return program_of(session, {chained({window.caches, settled, {window.ids, window.start}, whole.operands}), outputs},
                      window.caches.size());
  };
  return DecoderSteps{program_of(session, {chained({context, whole.operands}), chained({empty, settled})}),
                      step(*many, many->written), step(*one, scored), read_count, ids.dtype()};
}

}  // namespace

DecoderSteps decoder_steps(const Session& session, const DecoderGraph& graph, int64_t rows, int64_t capacity,
                           const Arrays& context) {
  const Arrays fixed = graph.inputs_for(rows, capacity);
  const Body whole = whole_sequences(graph, fixed);
  Arrays arguments = context;
  arguments.push_back(fixed[graph.ids_input]);
  if (auto steps = steps_with_cache(session, sketch(session.network(), whole, arguments, session.operands())))
    return *std::move(steps);
  const Body at_position = [whole](Trace& model, const ir::Values& given) {
    return ir::Values{as_scores(gather(whole(model, ir::part(given, 0, given.size() - 1))[0], given.back(), 1))};
  };
  return {.score = session.compile(at_position), .ids_dtype = arguments.back().dtype()};
}

}  // namespace burnish::model
