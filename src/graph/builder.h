#pragma once

// Everything that graphs are built from.
#include "graph/assembly.h"
#include "graph/convolution.h"
#include "graph/elementwise.h"
#include "graph/indexing.h"
#include "graph/leaves.h"
#include "graph/matmul.h"
#include "graph/pooling.h"
#include "graph/reductions.h"
#include "graph/views.h"
