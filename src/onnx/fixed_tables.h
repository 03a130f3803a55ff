#pragma once

#include <string_view>

#include "core/array.h"

namespace burnish::importer {

/// What a tensor is, if its numbers show that it was computed from a formula and not learnt: "sines and cosines" (of a
/// rotary or position encoding, or a Fourier basis), "rotary frequencies", "a mel filter bank" or "a window". Else
/// empty.
std::string_view formula_behind(const Array& tensor);

}  // namespace burnish::importer
