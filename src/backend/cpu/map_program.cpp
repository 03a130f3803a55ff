#include "backend/cpu/map_program.h"

#include <algorithm>
#include <cstring>
#include <set>

#include "graph/functions.h"

namespace burnish::cpu {
namespace {

void copy_block(const float* const* operands, float* result, int64_t count) {
  std::memmove(result, operands[0], count * sizeof(float));
}

void test_block(const float* const* operands, float* result, int64_t count) {
  for (int64_t i = 0; i < count; ++i) result[i] = operands[0][i] != 0 ? 1 : 0;
}

// Finds the steps of a map, from its result backwards.
class StepFinder {
 public:
  StepFinder(const backend::FusedMap& map, const std::vector<bool>& is_uniform)
      : map_(map), is_uniform_(is_uniform), first_(is_uniform.size()) {}

  std::vector<MapStep> steps() const {
    std::vector<MapStep> found;
    std::set<size_t> needed{first_ + map_.program.size() - 1};
    for (size_t value = *needed.begin() + 1; value-- > first_;) {
      if (!needed.contains(value)) continue;
      found.push_back(step_for(value));
      needed.insert(found.back().sources.begin(), found.back().sources.end());
    }
    std::ranges::reverse(found);
    return found;
  }

 private:
  struct Match {
    std::array<std::optional<size_t>, simd::kMostBlockOperands> operands;
    std::set<size_t> covered;
  };

  MapStep step_for(size_t value) const {
    MapStep step{.result = value};
    for (const simd::Formula& formula : simd::function_routines().formulas()) {
      for (const Match& match : matches(formula.term, value, {})) {
        if (!is_self_contained(match, value)) continue;
        step.vector = formula.function;
        std::ranges::transform(match.operands, step.sources.begin(),
                               [&](const auto& operand) { return operand.value_or(*match.operands[0]); });
        return step;
      }
    }
    const auto& [fn, dtype, sources] = map_.program[value - first_];
    step.vector = fn ? simd::function_routines().block_function(*fn) : dtype == DType::Bool ? test_block : copy_block;
    if (fn) step.scalar = ir::function_of(*fn).formulas.real;
    step.sources.fill(sources[0]);
    std::ranges::copy(sources, step.sources.begin());
    return step;
  }

  // Every way to extend `match` so that `term` spells `value`.
  std::vector<Match> matches(const simd::Formula::Term& term, size_t value, Match match) const {
    if (!term.fn) {
      std::optional<size_t>& operand = match.operands[term.operand];
      if (operand.value_or(value) != value || (term.is_uniform && (value >= first_ || !is_uniform_[value]))) return {};
      operand = value;
      return {match};
    }
    if (value < first_ || map_.program[value - first_].fn != term.fn) return {};
    match.covered.insert(value);
    std::vector<size_t> sources = map_.program[value - first_].sources;
    std::vector<Match> all;
    for (int orders = term.fn == ir::Fn::Add || term.fn == ir::Fn::Mul ? 2 : 1; orders > 0; --orders) {
      std::vector<Match> partial{match};
      for (size_t i = 0; i < sources.size(); ++i) {
        std::vector<Match> longer;
        for (const Match& each : partial)
          std::ranges::move(matches(term.arguments[i], sources[i], each), std::back_inserter(longer));
        partial = std::move(longer);
      }
      std::ranges::move(partial, std::back_inserter(all));
      std::ranges::reverse(sources);
    }
    return all;
  }

  // False if something else needs one of its inner values, which would then be computed twice.
  bool is_self_contained(const Match& match, size_t result) const {
    const auto is_inner = [&](size_t value) { return value != result && match.covered.contains(value); };
    for (size_t i = 0; i < map_.program.size(); ++i) {
      if (!match.covered.contains(first_ + i) && std::ranges::any_of(map_.program[i].sources, is_inner)) return false;
    }
    return std::ranges::none_of(match.operands, [&](const auto& operand) { return operand && is_inner(*operand); });
  }

  const backend::FusedMap& map_;
  const std::vector<bool>& is_uniform_;
  size_t first_;  // the first instruction's number
};

}  // namespace

void MapStep::run(const float* const* values, float* to, int64_t count) const {
  std::array<const float*, simd::kMostBlockOperands> operands;
  for (size_t i = 0; i < operands.size(); ++i) operands[i] = values[sources[i]];
  if (vector != nullptr) return vector(operands.data(), to, count);
  for (int64_t i = 0; i < count; ++i) {
    const double x[] = {operands[0][i], operands[1][i]};
    to[i] = static_cast<float>(scalar(x));
  }
}

MapProgram::MapProgram(const backend::FusedMap& map, const std::vector<bool>& is_uniform)
    : steps(StepFinder(map, is_uniform).steps()) {
  std::vector<size_t> last_reader(is_uniform.size() + map.program.size());
  for (size_t i = 0; i < steps.size(); ++i) {
    for (const size_t source : steps[i].sources) last_reader[source] = i;
  }
  std::vector<size_t> free_slots;
  for (size_t i = 0; i < steps.size(); ++i) {
    for (size_t earlier = 0; earlier < i; ++earlier) {
      if (last_reader[steps[earlier].result] == i) free_slots.push_back(steps[earlier].slot);
    }
    if (free_slots.empty()) free_slots.push_back(slots++);
    steps[i].slot = free_slots.back();
    free_slots.pop_back();
  }
}

}  // namespace burnish::cpu
