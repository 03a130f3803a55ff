#pragma once

#include "burnish/notes.h"

namespace burnish {

inline void note(const Notes& notes, const std::string& text) {
  if (notes) notes(text);
}

}  // namespace burnish
