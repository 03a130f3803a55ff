#pragma once

#include "data/column.h"

namespace burnish::data {

constexpr size_t kLongestNpyHeader = size_t{256} << 10;

bool is_npy(const Array& bytes);

/// Rejects a file of `size` bytes whose header declares another size. `start` holds at least the header.
void require_npy_size(std::string_view start, int64_t size, const std::string& place);

/// The elements stay in place, unless they are in Fortran order.
Column read_npy(const Array& bytes, std::string name, std::string place);

/// The narrowest dtype that NumPy has and that holds every value of this one.
DType numpy_dtype_for(DType dtype);

/// All that comes before the elements in a .npy file.
std::string npy_header(const Type& type);
std::string npy_header(std::string_view descriptor, const Shape& shape);

}  // namespace burnish::data
