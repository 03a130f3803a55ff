#pragma once

#include <string>

namespace burnish {

/// The path of an optional module, such as libburnish_cuda.so, whether or not it exists: beside this library, or for a
/// program that has the library built in, in the lib folder beside its own.
std::string module_path(const std::string& file);

}  // namespace burnish
