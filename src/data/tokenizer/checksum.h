#pragma once

#include "data/settings.h"

namespace burnish::data {

/// 16 hexadecimal digits for the parts of tokenizer.json that decide the ids. The file's layout, the order of its keys,
/// its truncation and its padding do not count. Tuned models store it, so how it is computed must never change.
std::string tokenizer_checksum(const Setting& file);

}  // namespace burnish::data
