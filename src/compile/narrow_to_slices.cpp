#include "compile/narrowing.h"
#include "compile/passes.h"

namespace burnish::compile {

ir::Values narrow_to_slices(const ir::Values& outputs) {
  return narrow(outputs, std::vector<Need>(outputs.size()),
                [](const ir::Value& x, const Part& part) { return part.cut_from(x); });
}

}  // namespace burnish::compile
