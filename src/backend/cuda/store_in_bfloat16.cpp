#include <algorithm>

#include "backend/cuda/kernels.h"
#include "backend/cuda/passes.h"
#include "backend/cuda/storage_needs.h"
#include "graph/builder.h"
#include "ops/vocabulary_loss.h"

namespace burnish::cuda {
namespace {

using namespace ir;

// One launch converts them all.
Values converted_by_map(const Values& values, DType dtype) {
  const MapGroup::Instructions program{{std::nullopt, dtype, {0}}};
  return ir::apply(std::make_shared<const MapGroup>(program, std::vector<size_t>{1}, values.size()), values);
}

class Narrower {
 public:
  explicit Narrower(const Values& outputs) : needs_(storage_needs_in(outputs)) {}

  Values run(Values outputs) && {
    const auto order = topological_order(outputs);
    narrow_parameters(order);
    for (const NodePtr& node : order) {
      const OriginScope scope(*node);
      add(node);
    }
    for (Value& output : outputs) output = wide(output);
    return outputs;
  }

 private:
  // What an old value has become. One of any other dtype than float32 has only the wide form.
  struct Forms {
    Value wide, narrow;
    bool is_rounded = false;  // its wide form, if it has one, was made from the narrow
  };

  // The weights and the biases, in one launch.
  void narrow_parameters(const std::vector<NodePtr>& order) {
    Values parameters;
    for (const NodePtr& node : order) {
      Value x(node, 0);
      if (epilogue_of(node->op()).bias && needs_[x].may_be_rounded()) {
        x = placement_of(node->inputs()[backend::Epilogue::kBiasPosition]).base;
      } else if (!needs_[x].narrow) {
        continue;
      }
      if (x.made_by<Parameter>() != nullptr && std::ranges::count(parameters, x) == 0) parameters.push_back(x);
    }
    if (parameters.empty()) return;
    const Values copies = converted_by_map(parameters, DType::BFloat16);
    for (size_t i = 0; i < copies.size(); ++i) forms_[parameters[i]].narrow = copies[i];
  }

  bool is_rounded(const Value& old) { return forms_[old].is_rounded; }

  Value form(const Value& old, Value Forms::* which, DType dtype) {
    if (const Value known = forms_[old].*which) return known;
    Value made;
    if (storage_role_of(*old.node()) == StorageRole::View) {
      made = reapply(old.node(), {form(old.input(0), which, dtype)})[0];
    } else {
      const Value source = forms_[old].wide ? forms_[old].wide : forms_[old].narrow;
      made = old.node()->is_static() ? convert(source, dtype) : converted_by_map({source}, dtype)[0];
    }
    return forms_[old].*which = made;
  }
  Value wide(const Value& old) { return form(old, &Forms::wide, DType::Float32); }
  Value narrow(const Value& old) { return form(old, &Forms::narrow, DType::BFloat16); }
  Value as_stored(const Value& old) { return is_rounded(old) ? narrow(old) : wide(old); }

  void keep(const NodePtr& node, const Values& results) {
    for (int i = 0; i < std::ssize(results); ++i) {
      Forms& forms = forms_[{node, i}];
      forms.is_rounded = results[i].dtype() != node->types()[i].dtype;
      (forms.is_rounded ? forms.narrow : forms.wide) = results[i];
    }
  }

  Values operands_of(const Node& node, Value (Narrower::*as)(const Value&)) {
    Values operands;
    for (const Value& x : node.inputs()) operands.push_back(x.dtype() == DType::Float32 ? (this->*as)(x) : wide(x));
    return operands;
  }

  void add(const NodePtr& node) {
    switch (storage_role_of(*node)) {
      case StorageRole::View:
        forms_[{node, 0}].is_rounded = is_rounded(node->inputs()[0]);
        return;
      case StorageRole::Move:
        return add_move(node);
      case StorageRole::Map:
        return add_map(node);
      case StorageRole::Mixed:
        return add_mixed(node);
      case StorageRole::Product:
        return add_product(node);
      case StorageRole::Wide:
        return keep(node, reapply(node, operands_of(*node, &Narrower::wide)));
    }
  }

  void add_move(const NodePtr& node) {
    const StorageNeeds needs = needs_[{node, 0}];
    const bool has_rounded = std::ranges::all_of(
        node->inputs(), [&](const Value& x) { return x.dtype() != DType::Float32 || is_rounded(x); });
    if (has_rounded && !needs.may_be_rounded() && node->as<backend::Copy>() != nullptr)
      return keep(node, converted_by_map({narrow(node->inputs()[0])}, DType::Float32));
    const bool is_narrow = has_rounded || (needs.is_only_narrow() && node->as<Gather>() == nullptr);
    keep(node, reapply(node, operands_of(*node, is_narrow ? &Narrower::narrow : &Narrower::wide)));
  }

  // The conversions become instructions. A result that is needed in both forms is written twice.
  void add_map(const NodePtr& node) {
    const MapGroup& op = *node->as<MapGroup>();
    const Values operands = operands_of(*node, &Narrower::as_stored);
    MapGroup::Instructions program;
    const auto append = [&](backend::FusedMap::Instruction instruction) {
      program.push_back(std::move(instruction));
      return operands.size() + program.size() - 1;
    };
    std::vector<size_t> numbers;
    numbers.reserve(operands.size() + op.program.size());
    for (size_t i = 0; i < operands.size(); ++i)
      numbers.push_back(is_rounded(node->inputs()[i]) ? append({std::nullopt, DType::Float32, {i}}) : i);
    for (auto instruction : op.program) {
      for (size_t& source : instruction.sources) source = numbers[source];
      numbers.push_back(append(std::move(instruction)));
    }
    std::vector<StorageNeeds> needs;
    for (const Value& old : outputs_of(node)) needs.push_back(needs_[old]);
    const auto rounded = rounded_results_of(node, [&](const Value& x) { return is_rounded(x); }, needs);
    std::vector<size_t> results;
    std::vector<Value*> destinations;
    for (int i = 0; i < std::ssize(op.results); ++i) {
      Forms& forms = forms_[{node, i}];
      forms.is_rounded = rounded[i] || needs[i].is_only_narrow();
      if (!forms.is_rounded) {
        results.push_back(numbers[op.results[i]]);
        destinations.push_back(&forms.wide);
      }
      if (forms.is_rounded || needs[i].narrow) {
        results.push_back(append({std::nullopt, DType::BFloat16, {numbers[op.results[i]]}}));
        destinations.push_back(&forms.narrow);
      }
    }
    const Values made = ir::apply(std::make_shared<const MapGroup>(program, results, 1), operands);
    for (size_t i = 0; i < made.size(); ++i) *destinations[i] = made[i];
  }

  void apply_mixed(const NodePtr& node, const Values& operands, size_t narrow_results) {
    std::vector<DType> dtypes;
    for (const Type& type : node->types())
      dtypes.push_back(dtypes.size() < narrow_results ? DType::BFloat16 : type.dtype);
    keep(node, ir::apply(std::make_shared<const MixedStorage>(node->shared_op(), types_of(node->inputs()), dtypes),
                         operands));
  }

  void add_mixed(const NodePtr& node) {
    const StorageNeeds needs = needs_[{node, 0}];
    const bool keeps_storage = is_one_of<MaxPool, SumPool>(node->op()) && needs.may_be_rounded();
    const bool is_narrow = needs.is_only_narrow() || (keeps_storage && is_rounded(node->inputs()[0]));
    apply_mixed(node, operands_of(*node, &Narrower::as_stored), is_narrow ? 1 : 0);
  }

  // cuDNN writes what it reads. cuBLASLt wants the bias and the addend stored as the result is. Losses are not rounded.
  void add_product(const NodePtr& node) {
    const Values& inputs = node->inputs();
    const backend::Epilogue epilogue = epilogue_of(node->op());
    const auto* attention = node->as<LibraryAttention>();
    const bool adds_wide = epilogue.addend && !is_rounded(inputs[epilogue.addend_position()]);
    const bool is_narrow = attention != nullptr || node->as<LibraryConvolution>() != nullptr ||
                           (needs_[{node, 0}].may_be_rounded() && !adds_wide && node->as<VocabularyLoss>() == nullptr);
    Values operands;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const bool is_added = attention == nullptr && i < epilogue.gate_position();
      if (is_factor(*node, i) || (is_added && is_narrow)) {
        operands.push_back(narrow(inputs[i]));
      } else {
        operands.push_back(is_added ? wide(inputs[i]) : as_stored(inputs[i]));
      }
    }
    const bool is_backward = attention != nullptr && attention->call.is_backward;
    apply_mixed(node, operands, is_backward ? node->types().size() : static_cast<size_t>(is_narrow));
  }

  std::unordered_map<Value, StorageNeeds> needs_;
  std::unordered_map<Value, Forms> forms_;
};

}  // namespace

Values store_in_bfloat16(const Values& outputs) { return Narrower(outputs).run(outputs); }

}  // namespace burnish::cuda
