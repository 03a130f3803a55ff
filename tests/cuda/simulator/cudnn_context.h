#pragma once

#include <cudnn.h>

#include "machine.h"

struct cudnnContext {
  int device;
  CUstream stream = nullptr;
};
