#pragma once

#include <stdexcept>

namespace assay {

/// Something the user can mend: a bad flag, path or file. The program exits with status 2.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace assay
