#pragma once

#include "graph/node.h"

namespace burnish::ir {

/// Reverse mode: the cotangents of `inputs`, given those of `outputs`. Absent values stand for zero, both ways.
/// The inputs may be any values, not only parameters; nothing flows through them to values further back.
/// For a real loss L of complex z, the result is dL/dRe(z) + i dL/dIm(z), as in PyTorch.
Values vjp(const Values& outputs, const Values& inputs, const Values& cotangents);

/// `vjp` with no conjugation at either end: the plain transpose of `jvp`. An op's `backward` is of this kind.
Values transposed_jvp(const Values& outputs, const Values& inputs, const Values& cotangents);

/// The gradients of a scalar, with zeros for the inputs that it does not depend on.
Values gradients(const Value& loss, const Values& inputs);

}  // namespace burnish::ir
