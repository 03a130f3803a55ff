#pragma once

// The whole public API.
#include "burnish/activations.h"
#include "burnish/benchmark.h"
#include "burnish/check.h"
#include "burnish/convolutions.h"
#include "burnish/dataset.h"
#include "burnish/graph.h"
#include "burnish/layers.h"
#include "burnish/losses.h"
#include "burnish/model.h"
#include "burnish/operations.h"
#include "burnish/pooling.h"
#include "burnish/random.h"
#include "burnish/tensor.h"
#include "burnish/transforms.h"
#include "burnish/version.h"
