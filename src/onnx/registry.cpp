#include "onnx/registry.h"

#include "core/errors.h"
#include "onnx/operators/families.h"

namespace burnish::importer {

Items Import::operator()(const Call& call) const {
  if (one_ != nullptr) return {one_(call)};
  if (any_ != nullptr) return any_(call);
  const ir::Values values = several_(call);
  return {values.begin(), values.end()};
}

void Registry::add(std::string_view name, Import import, std::initializer_list<Role> roles) {
  if (!operators_.emplace(name, Operator{import, roles}).second) fail("the operator {} is registered twice", name);
}

const Registry& registry() {
  static const Registry all = [] {
    Registry result;
    for (const auto add_family :
         {add_activations,  add_arithmetic,    add_attention, add_casts,           add_constants, add_control_flow,
          add_convolutions, add_einsum,        add_features,  add_fused_attention, add_indexing,  add_linear_models,
          add_matrices,     add_normalization, add_pooling,   add_quantization,    add_random,    add_recurrent,
          add_reductions,   add_regions,       add_resize,    add_sampling,        add_selection, add_sequences,
          add_shapes,       add_signal,        add_slices,    add_training,        add_trees}) {
      add_family(result);
    }
    return result;
  }();
  return all;
}

const Operator* find_operator(std::string_view name) {
  const auto found = registry().operators().find(name);
  return found == registry().operators().end() ? nullptr : &found->second;
}

}  // namespace burnish::importer
