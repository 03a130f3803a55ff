#pragma once

#include "compile/plan.h"

namespace burnish::compile {

/// The first and last launches that touch a buffer; -1 if none does.
struct Lifetime {
  int64_t first = -1, last = -1;
};
using Lifetimes = std::vector<Lifetime>;

Lifetimes lifetimes_in(const Plan& plan);

/// True if the launch still gives the right results when the buffer that it writes is the one that it reads.
bool may_share(const Plan& plan, const Launch& launch, size_t written, size_t read);

/// Gives each buffer of the arena a place, such that two overlap only if they are never alive at once.
void plan_memory(Plan& plan);

}  // namespace burnish::compile
