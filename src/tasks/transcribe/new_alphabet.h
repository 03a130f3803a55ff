#pragma once

#include "tasks/transcribe/alphabet.h"

namespace burnish::tasks {

/// Gives the job's model a last layer for the symbols in its transcripts. Those that the old alphabet has keep their
/// weights. Gives the new alphabet, and the names of the layer's weights.
std::pair<Alphabet, std::vector<std::string>> adopt_new_alphabet(Job& job, bool is_spoken);

}  // namespace burnish::tasks
