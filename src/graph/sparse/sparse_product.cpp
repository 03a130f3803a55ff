#include "graph/sparse/sparse_product.h"

#include <array>
#include <map>

#include "core/errors.h"
#include "core/sparse/rearrange.h"
#include "graph/elementwise.h"

namespace burnish::ir {
namespace {

using Direction = SparseProduct::Direction;

// Which of a, b and c an operand is.
size_t factor_at(size_t position, Direction direction) {
  return position < static_cast<size_t>(direction) ? position : position + 1;
}

// Calls body({entry of a, entry of b, entry of c}) for each product that falls on an entry of c.
template <class Body>
void for_each_term(const ProductPatterns& patterns, const Body& body) {
  const csr::Pattern& a = *patterns.a;
  const csr::Pattern& b = *patterns.b;
  const csr::Pattern& c = *patterns.c;
  for (int64_t row = 0; row < a.extent.all_rows(); ++row) {
    std::multimap<int64_t, int64_t> by_column;
    for (int64_t r = c.offset(row); r < c.offset(row + 1); ++r) by_column.emplace(c.column(r), r);
    for (int64_t p = a.offset(row); p < a.offset(row + 1); ++p) {
      const int64_t k = row / a.extent.rows * b.extent.rows + a.column(p);
      for (int64_t q = b.offset(k); q < b.offset(k + 1); ++q) {
        for (auto [r, end] = by_column.equal_range(b.column(q)); r != end; ++r) body(std::array{p, q, r->second});
      }
    }
  }
}

}  // namespace

ProductPatterns ProductPatterns::without_idle_columns() const {
  if (!csr::is_too_wide(*b)) return *this;
  const std::vector<int64_t> used = is_exact ? csr::used_columns({b}) : csr::used_columns({b, c});
  return {a, csr::compacted(*b, used), csr::compacted(*c, used), is_exact};
}

std::string ProductPatterns::text() const { return fmt::format("patterns={},{},{}", a->id, b->id, c->id); }

std::string_view SparseProduct::name() const {
  constexpr std::array<std::string_view, 3> kNames{"SparseProductToA", "SparseProductToB", "SparseProduct"};
  return kNames[static_cast<size_t>(direction)];
}

Types SparseProduct::infer(const Types& inputs) const {
  const std::array entries{patterns.a->entries(), patterns.b->entries(), patterns.c->entries()};
  const DType dtype = inputs[0].dtype;
  for (size_t position = 0; position < 2; ++position) {
    const Type wanted{dtype, {entries[factor_at(position, direction)]}};
    if (inputs[position] != wanted || !csr::is_value_dtype(dtype)) {
      reject("{} does not take {} and {}", name(), to_string(inputs[0]), to_string(inputs[1]));
    }
  }
  return {{dtype, {entries[static_cast<size_t>(direction)]}}};
}

void SparseProduct::evaluate(const Arrays& inputs, const Arrays& outputs) const {
  with_wide_type(outputs[0].dtype(), [&]<class Wide>(Wide) {
    std::vector<Wide> totals(outputs[0].size());
    for_each_term(patterns, [&](const std::array<int64_t, 3>& entries) {
      totals[entries[static_cast<size_t>(direction)]] +=
          inputs[0].get<Wide>(entries[factor_at(0, direction)]) * inputs[1].get<Wide>(entries[factor_at(1, direction)]);
    });
    for (int64_t entry = 0; entry < outputs[0].size(); ++entry) outputs[0].set(entry, totals[entry]);
  });
}

Value SparseProduct::adjoint(size_t position, const Value& other, const Value& cotangent) const {
  const bool other_is_first = factor_at(1 - position, direction) < static_cast<size_t>(direction);
  return make<SparseProduct>(other_is_first ? Values{other, cotangent} : Values{cotangent, other},
                             static_cast<Direction>(factor_at(position, direction)), patterns);
}

Values SparseProduct::backward(const Values& inputs, const Values&, const std::vector<bool>& wanted,
                               const Values& cotangents) const {
  if (direction != Direction::ToC || !wanted[0] || !wanted[1]) return {};
  return ir::apply(std::make_shared<const SparseProductBackward>(patterns, false),
                   {inputs[0], inputs[1], cotangents[0]});
}

Values SparseProductBackward::decompose(const Values& inputs) const {
  const auto factor = [&](size_t position) { return conjugates ? conj(inputs[position]) : inputs[position]; };
  return {make<SparseProduct>({factor(1), inputs[2]}, Direction::ToA, patterns),
          make<SparseProduct>({factor(0), inputs[2]}, Direction::ToB, patterns)};
}

}  // namespace burnish::ir
