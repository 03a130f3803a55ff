// Turns the columns of a table into numbers, as scikit-learn's preprocessors do.
#include "onnx/operators/common.h"
#include "onnx/operators/procedure.h"
#include "onnx/operators/strings.h"

namespace burnish::importer {
namespace {

// From whichever of PREFIX_tensor, PREFIX_strings, PREFIX_int64s and PREFIX_floats the node has.
Array typed_list(const Call& n, const std::string& prefix) {
  if (n.has(prefix + "_tensor")) {
    const Array list = n.get_tensor(prefix + "_tensor");
    return list.reshaped({list.size()});
  }
  if (n.has(prefix + "_strings")) return Array::of_strings(n.get_strings(prefix + "_strings"));
  if (n.has(prefix + "_int64s")) {
    const Axes list = n.get_ints(prefix + "_int64s");
    return Array::of({std::ssize(list)}, list);
  }
  if (!n.has(prefix + "_floats")) reject("it has no '{}_' attribute", prefix);
  const std::vector<double> list = n.get_floats(prefix + "_floats");
  return Array::of({std::ssize(list)}, list).converted(DType::Float32);
}

// Each element's value, or the node's default where it is no key.
Value mapped_labels(const Call& n, const Array& keys, const Array& values) {
  if (keys.size() != values.size()) reject("it has {} keys for {} values", keys.size(), values.size());
  const DType dtype = values.dtype();
  const Value fallback = n.has("default_tensor")  ? constant(n.get_tensor("default_tensor"))
                         : dtype == DType::String ? string_constant({n.get_string("default_string", "_Unused")})
                         : is_float(dtype)        ? scalar(n.get_float("default_float", -0.0), dtype)
                                                  : convert(integers({n.get_int("default_int64", -1)}), dtype);
  return gather(concat({constant(values), reshape(fallback, {1})}, 0), positions_among(n[0], keys), 0);
}

// From strings to integers, or back, whichever the input is.
Value mapped_either_way(const Call& n, const std::vector<std::string>& names, const Axes& numbers) {
  const Array texts = Array::of_strings(names);
  const Array codes = Array::of({std::ssize(numbers)}, numbers);
  return n[0].dtype() == DType::String ? mapped_labels(n, texts, codes) : mapped_labels(n, codes, texts);
}

Value encode_labels(const Call& n) {
  if (!n.has("classes_strings")) return mapped_labels(n, typed_list(n, "keys"), typed_list(n, "values"));
  const std::vector<std::string> names = n.get_strings("classes_strings");
  return mapped_either_way(n, names, all_axes(std::ssize(names)));
}

Value encode_one_hot(const Call& n) {
  const Array categories = typed_list(n, "cats");
  Value positions = positions_among(n[0], categories);
  const auto require_known = [count = categories.size()](const Arrays& inputs, const Array& output, int64_t i) {
    if (inputs[0].get<int64_t>(i) == count) {
      const Array& x = inputs[1];
      reject("{:?} is not among its categories",
             x.dtype() == DType::String ? std::string(x.string_at(i)) : fmt::to_string(x.get<double>(i)));
    }
    output.set(i, inputs[0].get<int64_t>(i));
  };
  if (!n.get_flag("zeros", true))
    positions = run_on_elements("RequireKnown", {positions, n[0]}, DType::Int64, require_known);
  return convert(one_hot(positions, categories.size()), DType::Float32);
}

// The value to put in may be one for all features, or one for each.
Value impute(const Call& n) {
  const Value& x = n[0];
  if (!is_float(x.dtype())) {
    const Value is_missing = equal(x, convert(integers({n.get_int("replaced_value_int64", 0)}), x.dtype()));
    return select(is_missing, convert(integers(n.get_ints("imputed_value_int64s")), x.dtype()), x);
  }
  const double missing = n.get_float("replaced_value_float", 0);
  const std::vector<double> imputed = n.get_floats("imputed_value_floats");
  return select(std::isnan(missing) ? is_nan(x) : equal(x, missing), numbers({std::ssize(imputed)}, imputed, x.dtype()),
                x);
}

// Each input is cut or padded to its declared width.
Value join_features(const Call& n) {
  const Axes widths = n.get_ints("inputdimensions");
  if (widths.size() != n.input_count()) reject("it has {} widths for {} inputs", widths.size(), n.input_count());
  Values parts;
  for (const Value& x : n.tensors()) {
    const Value rows = convert(flatten_at(x, x.rank() > 1 ? 1 : 0), DType::Float32);
    parts.push_back(pad(rows, {0, 0}, {0, element_count({widths[parts.size()]}) - rows.dim(1)}));
  }
  return concat(parts, 1);
}

}  // namespace

void add_encoders(Registry& registry) {
  registry.add("ai.onnx.ml.LabelEncoder", encode_labels, {kUnread})
      .takes(
          "classes_strings default_float default_int64 default_string default_tensor keys_floats keys_int64s "
          "keys_strings keys_tensor values_floats values_int64s values_strings values_tensor");
  registry
      .add("ai.onnx.ml.CategoryMapper",
           [](const Call& n) { return mapped_either_way(n, n.get_strings("cats_strings"), n.get_ints("cats_int64s")); },
           {kUnread})
      .takes("cats_int64s cats_strings default_int64 default_string");
  registry.add("ai.onnx.ml.OneHotEncoder", encode_one_hot, {kUnread}).takes("cats_int64s cats_strings zeros");
  registry.add("ai.onnx.ml.Imputer", impute)
      .takes("imputed_value_floats imputed_value_int64s replaced_value_float replaced_value_int64");
  registry.add("ai.onnx.ml.FeatureVectorizer", join_features, {kData}).takes("inputdimensions");
}

}  // namespace burnish::importer
