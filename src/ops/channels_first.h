#pragma once

#include "graph/node.h"
#include "graph/window.h"

// ONNX and the public API put channels second; the primitives put them last. The transposes that these functions add
// cancel between layers when the graph is optimised.
namespace burnish::ir {

Value to_channels_last(const Value& x);
Value to_channels_first(const Value& x);

/// [out, in / groups, window...] to the [window..., in / groups, out] of the primitives.
Value filters_to_channels_last(const Value& w);

/// x [batch, in, spatial...] with w [out, in / groups, window...]. The bias [out] may be absent.
Value convolution_channels_first(const Value& x, const Value& w, const Value& bias, const Window& window,
                                 int64_t groups);

}  // namespace burnish::ir
