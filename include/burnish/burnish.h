#pragma once

// The whole public API. Nothing in the namespace `detail` is part of it. Later releases may add fields anywhere in a
// struct, so set those of options by name, as in {.epochs = 2}, and do not unpack results with structured bindings.
#include "burnish/activations.h"
#include "burnish/benchmark.h"
#include "burnish/check.h"
#include "burnish/checkpoint.h"
#include "burnish/convolutions.h"
#include "burnish/dataset.h"
#include "burnish/graph.h"
#include "burnish/layers.h"
#include "burnish/losses.h"
#include "burnish/model.h"
#include "burnish/operations.h"
#include "burnish/pooling.h"
#include "burnish/random.h"
#include "burnish/sparse.h"
#include "burnish/strategy.h"
#include "burnish/tensor.h"
#include "burnish/trainer.h"
#include "burnish/transforms.h"
#include "burnish/variables.h"
#include "burnish/version.h"
