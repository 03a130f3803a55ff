#pragma once

#include "options/option.h"

namespace burnish::c {

/// Sets options from texts such as "lr=0.01" or "resume". The list is null, or ends with null.
void set_options(const options::Options& known, const char* const* list);

}  // namespace burnish::c
