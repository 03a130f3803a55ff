#pragma once

#include <csetjmp>

#include "data/image/codecs.h"

namespace burnish::data {

/// libjpeg and libpng report an error by a long jump. This makes an exception of it.
class Guard {
 public:
  explicit Guard(std::string path) : path_(std::move(path)) {}

  /// `calls` must hold nothing that has a destructor.
  template <class Calls>
  void run(const Calls& calls) {
    if (setjmp(landing_) != 0) reject_picture(path_, cause_);
    calls();
  }

  [[noreturn]] void give_up(const char* cause) {
    cause_ = cause;
    std::longjmp(landing_, 1);
  }

 private:
  std::string path_, cause_;
  std::jmp_buf landing_{};
};

}  // namespace burnish::data
