#include "onnx/registry.h"

#include <algorithm>
#include <ranges>

#include "core/errors.h"
#include "onnx/description.h"
#include "onnx/operators/families.h"

namespace burnish::importer {
namespace {

bool has_word(std::string_view list, std::string_view word) {
  const auto is_word = [&](const auto& part) { return std::ranges::equal(part, word); };
  return std::ranges::any_of(std::views::split(list, ' '), is_word);
}

// "name=value" for an integer or a string, and else the name.
std::string setting_of(const Attribute& attribute) {
  if (const auto* number = std::get_if<int64_t>(&attribute.value)) return fmt::format("{}={}", attribute.name, *number);
  const auto* text = std::get_if<std::string>(&attribute.value);
  return text != nullptr ? fmt::format("{}={:.40}", attribute.name, *text) : attribute.name;
}

}  // namespace

Items Import::operator()(const Call& call) const {
  if (one_ != nullptr) return {one_(call)};
  if (any_ != nullptr) return any_(call);
  const ir::Values values = several_(call);
  return {values.begin(), values.end()};
}

Operator& Operator::takes(std::string_view names) {
  attributes = names;
  return *this;
}

Operator& Operator::up_to_inputs(size_t count) {
  most_inputs = count;
  return *this;
}

void Operator::require_implemented(const NodeDef& node) const {
  constexpr int64_t kNewestMlOpset = 5;
  if (!node.domain.empty() && node.opset > (node.domain == "ai.onnx.ml" ? kNewestMlOpset : 1)) {
    reject("version {} of {} is newer than this build knows; export for an older one", node.opset, node.domain);
  }
  for (const Attribute& attribute : node.attributes) {
    // These two are hints to a runtime, which any node may have.
    if (attribute.name == "consumed_inputs" || attribute.name.starts_with("__")) continue;
    const std::string setting = setting_of(attribute);
    if (!has_word(attributes, attribute.name) && !has_word(attributes, setting)) {
      reject("the attribute '{}' is not implemented; export the model without it", setting);
    }
  }
  for (size_t i = most_inputs; i < node.inputs.size(); ++i) {
    if (node.inputs[i])
      reject("input {} ('{}') is not implemented; export the model without it", i, node.inputs[i].text);
  }
}

Operator& Registry::add(std::string_view name, Import import, std::initializer_list<Role> roles) {
  const auto [entry, is_new] = operators_.emplace(name, Operator{import, roles});
  if (!is_new) fail("the operator {} is registered twice", name);
  return entry->second;
}

const Registry& registry() {
  static const Registry all = [] {
    Registry result;
    for (const auto add_family :
         {add_activations,     add_arithmetic,      add_attention,  add_casts,         add_constants,
          add_control_flow,    add_convolutions,    add_einsum,     add_encoders,      add_features,
          add_fused_attention, add_images,          add_indexing,   add_linear_models, add_matrices,
          add_normalization,   add_packed_numbers,  add_pooling,    add_quantization,  add_quantized_layers,
          add_random,          add_recurrent,       add_reductions, add_regions,       add_resize,
          add_sampling,        add_selection,       add_sequences,  add_shapes,        add_signal,
          add_slices,          add_support_vectors, add_text,       add_training,      add_trees}) {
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
