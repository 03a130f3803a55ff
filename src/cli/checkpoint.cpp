#include "cli/commands.h"

namespace burnish::cli {

void add_checkpoint(const Command&) {}

}  // namespace burnish::cli
