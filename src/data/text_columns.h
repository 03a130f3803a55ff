#pragma once

#include "data/table.h"

namespace burnish::data {

/// The columns that hold the text to tokenize: those that the options name, else a corpus, else the one named text or
/// sentence, else those that look like prose, else any that hold words. `target` may be null, and is never among them.
/// With `wants_pair`, a name does not decide.
std::vector<const Column*> find_text_columns(const Table& table, const Column* target, bool wants_pair);

}  // namespace burnish::data
