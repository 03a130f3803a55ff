#pragma once

#include <functional>
#include <utility>

#include "burnish/execution.h"
#include "burnish/tensor.h"

// Transforms nest in any order. The function that one is given must do its work on the thread that calls it.
// Integer arguments have derivatives of zero. For a real loss L of complex z, a gradient is dL/dRe(z) + i dL/dIm(z).
namespace burnish {

using TensorFunction = std::function<Tensors(const Tensors&)>;

/// The gradient of a function that gives one real number, with respect to each argument.
BURNISH_API std::function<Tensor(const Tensor&)> grad(std::function<Tensor(const Tensor&)> function);
BURNISH_API TensorFunction grad(std::function<Tensor(const Tensors&)> function);

/// The function's value, and its gradient.
BURNISH_API std::function<std::pair<Tensor, Tensor>(const Tensor&)> value_and_grad(
    std::function<Tensor(const Tensor&)> function);
BURNISH_API std::function<std::pair<Tensor, Tensors>(const Tensors&)> value_and_grad(
    std::function<Tensor(const Tensors&)> function);

/// Reverse mode: the results, and a cotangent for each argument, given one for each result.
BURNISH_API std::pair<Tensors, Tensors> vjp(const TensorFunction& function, const Tensors& arguments,
                                            const Tensors& cotangents);

/// Forward mode: the results, and a tangent for each result, given one for each argument.
BURNISH_API std::pair<Tensors, Tensors> jvp(const TensorFunction& function, const Tensors& arguments,
                                            const Tensors& tangents);

/// The same function, traced and compiled once for each set of argument types, and replayed from then on.
/// If it reads a tensor, to branch on it say, it is traced again when that tensor's value differs. Whatever else it
/// uses is fixed by the first trace. Its results are already computed, and several threads may call it at once.
/// On a GPU, the results stay there if any argument was on one.
BURNISH_API TensorFunction compile(TensorFunction function, const ExecutionOptions& options = {});

}  // namespace burnish
