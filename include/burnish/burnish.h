#pragma once

// The whole public API.
#include "burnish/benchmark.h"
#include "burnish/dataset.h"
#include "burnish/graph.h"
#include "burnish/model.h"
#include "burnish/operations.h"
#include "burnish/tensor.h"
#include "burnish/transforms.h"
#include "burnish/version.h"
