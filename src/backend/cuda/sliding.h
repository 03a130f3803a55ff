#pragma once

#include "backend/cuda/code.h"
#include "graph/window.h"

namespace burnish::cuda {

/// Loops over a window that slides over x and gives y, both channels-last.
class Sliding {
 public:
  /// Declares the geometry. A small window over a large tensor becomes part of the source, so that its loops unroll.
  Sliding(Code& code, const ir::Window& window, const Shape& x);

  static bool unrolls(const ir::Window& window, const Shape& x);

  /// For `int pixel` of y, runs `inner` for each `int tap` that lies on a pixel of x, `int other`, in row-major order.
  std::string over_x(const std::string& inner) const { return loops(true, inner); }

  /// For `int pixel` of x, runs `inner` for each pixel of y, `int other`, whose `int tap` lies on it.
  std::string over_y(const std::string& inner) const { return loops(false, inner); }

 private:
  std::string loops(bool to_x, const std::string& inner) const;

  int64_t rank_;
  bool unrolls_;
};

}  // namespace burnish::cuda
