#include "feed/batch.h"

namespace burnish::feed {

Array Scratch::take(const Type& type) {
  if (taken_ == blocks_.size()) blocks_.emplace_back();
  Array& block = blocks_[taken_++];
  if (!block || block.bytes() < type.bytes()) block = Array::uninitialized(type);
  return {type, block.storage()};
}

Array Scratch::convert(const Array& array, DType dtype) {
  if (array.dtype() == dtype) return array;
  const Array converted = take({dtype, array.shape()});
  converted.assign(array);
  return converted;
}

}  // namespace burnish::feed
