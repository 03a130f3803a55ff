#pragma once

#include "burnish/training.h"
#include "tasks/gallery.h"

namespace burnish::run {

/// The confusion matrix, with the commonest mistakes. `names` may be empty.
std::string confusion_section(const Score& score, const std::vector<std::string>& names);

std::string gallery_section(const tasks::Gallery& gallery);

/// The time of a step by kind of kernel, and its slowest single kernels.
std::string kernel_section(const std::vector<KernelTime>& kernels);

}  // namespace burnish::run
