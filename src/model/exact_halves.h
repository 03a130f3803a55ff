#pragma once

#include "core/array.h"

// Most language models are trained in bfloat16, and their float32 exports have zeros in half of each weight.
namespace burnish::model {

/// True for a float32 array whose every element is a bfloat16.
bool fits_bfloat16(const Array& array);

/// Such an array, in bfloat16.
Array as_bfloat16(const Array& array);

/// The inverse, where `dtype` is float32 and the array is not. Any other array is given back as it is.
Array widened_to(DType dtype, const Array& array);

}  // namespace burnish::model
