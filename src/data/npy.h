#pragma once

#include "data/table.h"

namespace burnish::data {

bool is_npy(const Array& bytes);

/// The elements stay in place, unless they are in Fortran order.
Column read_npy(const Array& bytes, std::string name, std::string place);

/// The narrowest dtype that NumPy has and that holds every value of this one.
DType numpy_dtype_for(DType dtype);

/// All that comes before the elements in a .npy file.
std::string npy_header(const Type& type);
std::string npy_header(std::string_view descriptor, const Shape& shape);

}  // namespace burnish::data
