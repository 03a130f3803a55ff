#include <map>

#include "onnx/operators/common.h"
#include "onnx/operators/procedure.h"

// Operators whose results have a length that depends on the data. Only that length is read while tracing.
namespace burnish::importer {
namespace {

Value nonzero_positions(const Call& n, const Value& x) {
  const auto list = [](const Arrays& inputs, const Arrays& outputs) {
    int64_t& count = *outputs[1].data<int64_t>();
    for (int64_t i = 0; i < inputs[0].size(); ++i) {
      if (inputs[0].data<uint8_t>()[i] != 0) outputs[0].data<int64_t>()[count++] = i;
    }
  };
  const Values results =
      run_procedure("ListNonzero", {convert(x, DType::Bool)}, {{DType::Int64, {x.size()}}, {DType::Int64, {}}}, list);
  return slice(results[0], 0, 0, n.read(results[1]).get<int64_t>(0));
}

Value nonzero(const Call& n) {
  const Value& x = n[0];
  const Value positions = nonzero_positions(n, x);
  if (x.rank() == 0) return zeros({DType::Int64, {0, positions.size()}});
  Values coordinates;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const auto stride = static_cast<double>(element_count(x.shape(), axis + 1, x.rank()));
    coordinates.push_back(map(Fn::Rem, {positions / stride, static_cast<double>(x.dim(axis))}));
  }
  return stack(coordinates, 0);
}

Value compress(const Call& n) {
  const Value positions = nonzero_positions(n, n.with_rank(1, 1));
  return n.has("axis") ? gather(n[0], positions, n.get_int("axis"))
                       : gather(reshape(n[0], {n[0].size()}), positions, 0);
}

// A matrix -> (where each distinct row first is, which of them each row is, how often each occurs, their count).
template <class Wide>
void find_distinct_rows(const Array& rows, bool sorted, const Arrays& outputs) {
  const int64_t width = rows.shape()[1];
  const std::vector<Wide> elements = rows.to_vector<Wide>();
  const auto before = [&](int64_t a, int64_t b) {
    const auto is_less = [](Wide x, Wide y) { return x < y || (std::isnan(double(y)) && !std::isnan(double(x))); };
    const Wide* first = elements.data() + a * width;
    const Wide* second = elements.data() + b * width;
    return std::lexicographical_compare(first, first + width, second, second + width, is_less);
  };
  std::map<int64_t, Axes, decltype(before)> by_value(before);
  for (int64_t row = 0; row < rows.shape()[0]; ++row) by_value[row].push_back(row);
  std::vector<Axes> groups;
  groups.reserve(by_value.size());
  for (auto& entry : by_value) groups.push_back(std::move(entry.second));
  if (!sorted) std::ranges::sort(groups);
  for (int64_t group = 0; group < std::ssize(groups); ++group) {
    outputs[0].set(group, groups[group].front());
    for (const int64_t row : groups[group]) outputs[1].set(row, group);
    outputs[2].set<int64_t>(group, std::ssize(groups[group]));
  }
  outputs[3].set<int64_t>(0, std::ssize(groups));
}

Values unique(const Call& n) {
  const Value x = n.has("axis") ? n[0] : reshape(n[0], {n[0].size()});
  const int64_t axis = n.get_int("axis", 0);
  if (is_complex(x.dtype())) reject("complex numbers have no order");
  const auto find = [sorted = n.get_flag("sorted", true)](const Arrays& inputs, const Arrays& outputs) {
    with_wide_type(inputs[0].dtype(), [&]<class Wide>(Wide) {
      if constexpr (!std::is_same_v<Wide, Complex>) find_distinct_rows<Wide>(inputs[0], sorted, outputs);
    });
  };
  const Type list{DType::Int64, {x.dim(axis)}};
  const Values results = run_procedure("FindDistinct", {flatten_at(move_axis(x, axis, 0), 1)},
                                       {list, list, list, {DType::Int64, {}}}, find);
  const auto count = n.read(results[3]).get<int64_t>(0);
  const Value firsts = slice(results[0], 0, 0, count);
  return {gather(x, firsts, axis), firsts, results[1], slice(results[2], 0, 0, count)};
}

}  // namespace

void add_selection(Registry& registry) {
  registry.add("NonZero", nonzero, {kUnread});
  registry.add("Compress", compress).takes("axis");
  registry.add("Unique", unique).takes("axis sorted");
}

}  // namespace burnish::importer
