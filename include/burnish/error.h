#pragma once

#include <stdexcept>

#include "burnish/export.h"

namespace burnish {

/// The base of every exception that burnish throws.
class BURNISH_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The caller can fix it: a bad file, shape, dtype or option.
class BURNISH_API InputError : public Error {
 public:
  using Error::Error;
};

}  // namespace burnish
