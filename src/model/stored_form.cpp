#include "model/stored_form.h"

#include <algorithm>

#include "graph/elementwise.h"
#include "graph/views.h"
#include "model/rounding.h"

namespace burnish::model {

StoredForm::StoredForm(const Type& given) : given_dtype_(given.dtype), order_(all_axes(given.rank())) {}

void StoredForm::adapt_to(const std::vector<const ir::Node*>& readers) {
  if (readers.size() != 1 || readers[0] == nullptr) return;
  if (const auto* transpose = readers[0]->as<ir::Transpose>()) order_ = transpose->order;
}

Array StoredForm::store(const Array& given) const {
  const Array ordered = given.transposed(order_);
  return size_of(given.dtype()) < sizeof(float) ? ordered.converted(DType::Float32) : ordered;
}

Array StoredForm::in_given_order(const Array& stored) const {
  return std::ranges::is_sorted(order_) ? stored : stored.transposed(inverse_permutation(order_));
}

Array StoredForm::restore(const Array& stored) const { return rounded_to(in_given_order(stored), given_dtype_); }

ir::Value StoredForm::restore(const ir::Value& stored) const {
  return ir::transpose(ir::convert(stored, given_dtype_), inverse_permutation(order_));
}

}  // namespace burnish::model
