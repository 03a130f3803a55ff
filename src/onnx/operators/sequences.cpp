#include "onnx/operators/common.h"
#include "onnx/operators/slices.h"

namespace burnish::importer {
namespace {

Items one_sequence(Values elements) { return {Item(std::move(elements))}; }

Items insert_element(const Call& n) {
  Values elements = n.sequence(0);
  const int64_t length = std::ssize(elements);
  if (length > 0 && elements[0].dtype() != n[1].dtype()) {
    reject("a sequence of {} cannot take {}", elements[0].dtype(), n[1].dtype());
  }
  const int64_t position = n.read_int(2, length);
  elements.insert(elements.begin() + (position == length ? length : checked_index(position, length)), n[1]);
  return one_sequence(std::move(elements));
}

Items erase_element(const Call& n) {
  Values elements = n.sequence(0);
  elements.erase(elements.begin() + checked_index(n.read_int(1, -1), std::ssize(elements)));
  return one_sequence(std::move(elements));
}

Items split_to_sequence(const Call& n) {
  const int64_t axis = n.get_int("axis", 0);
  if (n.has_input(1) && n[1].rank() > 0) {
    n.count_parts(n[1].size(), 2);
    return one_sequence(split(n[0], axis, n.read_ints(1)));
  }
  const int64_t each = n.read_int(1, 1);
  if (each < 1) reject("each part must have a positive length, not {}", each);
  n.count_parts(n[0].dim(axis) / each, 2);
  Axes lengths(n[0].dim(axis) / each, each);
  if (const int64_t rest = n[0].dim(axis) % each; rest > 0) lengths.push_back(rest);
  Values parts = split(n[0], axis, lengths);
  if (!n.has_input(1) && !n.get_flag("keepdims", true)) {
    for (Value& part : parts) part = squeeze(part, axis);
  }
  return one_sequence(std::move(parts));
}

Value element_at(const Call& n) { return n.sequence(0)[checked_index(n.read_int(1), std::ssize(n.sequence(0)))]; }

Value join_sequence(const Call& n) {
  return n.get_flag("new_axis") ? stack(n.sequence(0), n.get_int("axis")) : concat(n.sequence(0), n.get_int("axis"));
}

Items optional_element(const Call& n) {
  if (!n.has_input(0)) reject("the optional value has no element");
  return {n.item(0)};
}

}  // namespace

void add_sequences(Registry& registry) {
  registry.add("SequenceEmpty", [](const Call&) { return one_sequence({}); }).takes("dtype");
  registry.add("SequenceConstruct", [](const Call& n) { return one_sequence(n.tensors()); }, {kData});
  registry.add("SequenceInsert", insert_element, {kData, kData, kSetting});
  registry.add("SequenceErase", erase_element);
  registry.add("SequenceAt", element_at);
  registry.add("SequenceLength", [](const Call& n) { return as_scalar(integers({std::ssize(n.sequence(0))})); },
               {kUnread});
  registry.add("SplitToSequence", split_to_sequence).takes("axis keepdims");
  registry.add("ConcatFromSequence", join_sequence).takes("axis new_axis");
  registry.add("Optional", [](const Call& n) { return Items{n.item(0)}; }).takes("type");
  registry.add("OptionalHasElement", [](const Call& n) { return scalar(n.has_input(0) ? 1 : 0, DType::Bool); },
               {kUnread});
  registry.add("OptionalGetElement", optional_element);
}

}  // namespace burnish::importer
