#pragma once

#include <string>
#include <vector>

#include "graph/elementwise.h"

// Source text for elements of any dtype up to float64. Text that is passed in must be safe to repeat.
namespace burnish::cuda {

/// False for complex dtypes and those narrower than 16-bit floats or 8-bit integers.
bool is_supported(DType dtype);

/// Also true for the 4- and 2-bit integers, which can be converted from.
bool is_readable(DType dtype);

/// The type in memory, where a bfloat16 converts itself to and from a float.
std::string element_type(DType dtype);

/// What a kernel that reads and writes element_type computes in.
inline DType widened(DType dtype) { return dtype == DType::BFloat16 ? DType::Float32 : dtype; }

/// The type in memory, and the type in registers, where a bool is a bool and a half is a float.
std::string stored_type(DType dtype);
std::string value_type(DType dtype);

/// The dtype that sums are kept in: integers widen to 64 bits.
DType accumulator_of(DType dtype);

std::string loaded(DType dtype, const std::string& stored);
std::string to_store(DType dtype, const std::string& value);
std::string converted(DType from, DType to, const std::string& value);

/// `dtype` is that of the last operand.
std::string applied(ir::Fn fn, DType dtype, const std::vector<std::string>& operands);

/// What Add, Mul, Max or Min leaves unchanged in a dtype.
std::string identity_of(ir::Fn fn, DType dtype);

}  // namespace burnish::cuda
