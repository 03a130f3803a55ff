#include "tasks/losses/criteria.h"

#include <algorithm>
#include <array>

#include "core/errors.h"
#include "graph/builder.h"

namespace burnish::tasks {
namespace {

template <auto each, double... parameters>
ir::Losses mean_of(const ir::Value& x, const ir::Value& y, const ir::ClassOptions&) {
  return ir::Losses::counted(each(x, y, parameters...));
}

constexpr auto kCriteria = std::to_array<Criterion>({
    {"cross-entropy", "classify", "segment", TargetKind::Classes, ir::cross_entropy},
    {"nll", "classify", "", TargetKind::Classes, ir::negative_log_likelihood},
    {"mse", "regress", "restore", TargetKind::Numbers, mean_of<ir::squared_error>},
    {"l1", "regress", "restore", TargetKind::Numbers, mean_of<ir::absolute_error>},
    {"huber", "regress", "", TargetKind::Numbers, mean_of<ir::huber, 1.0>},
    {"smooth-l1", "regress", "", TargetKind::Numbers, mean_of<ir::huber, 1.0>},
    {"bce", "classify", "multi-label", TargetKind::Probabilities, mean_of<ir::binary_cross_entropy_with_logits>},
    {"kl-div", "regress", "", TargetKind::Numbers, mean_of<ir::kl_divergence>},
    {"margin", "classify", "multi-label", TargetKind::Signs, mean_of<ir::hinge, 1.0>},
    {"soft-margin", "classify", "multi-label", TargetKind::Signs, mean_of<ir::soft_margin>},
    {"multi-label-margin", "multi-label", "", TargetKind::Flags, mean_of<ir::multi_label_margin>},
    {"dice-cross-entropy", "segment"},
    {"next-token", "language"},
    {"dpo", "language"},
    {"ctc", "transcribe"},
    {"contrastive", "embed"},
    {"cosine", "embed"},
});

}  // namespace

std::span<const Criterion> all_criteria() { return kCriteria; }

const Criterion& criterion_named(std::string_view name) {
  const auto* found = std::ranges::find(kCriteria, name, &Criterion::name);
  if (found != kCriteria.end()) return *found;
  std::string known;
  for (const Criterion& criterion : kCriteria) known += fmt::format("{}{}", known.empty() ? "" : ", ", criterion.name);
  reject("there is no loss named '{}'; choose from {}", name, known);
}

const Criterion& criterion_for(std::string_view task, std::string_view name) {
  const Criterion& criterion = criterion_named(name);
  if (criterion.task != task && criterion.other_task != task)
    reject("the loss {} is for the task {}, and not for {}; leave out one of the two", name, criterion.task, task);
  return criterion;
}

ir::Value at_least_float32(const ir::Value& x) {
  return x.dtype() == DType::Float64 ? x : ir::convert(x, DType::Float32);
}

}  // namespace burnish::tasks
