#pragma once

#include <cstddef>
#include <cstdint>

// Arrow's C data interface, whose layout its specification fixes. The macros are the specification's too, so that
// these may meet another copy of them.
extern "C" {

#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE

struct ArrowSchema {
  const char *format, *name, *metadata;
  int64_t flags, n_children;
  ArrowSchema** children;
  ArrowSchema* dictionary;
  void (*release)(ArrowSchema*);
  void* private_data;
};

struct ArrowArray {
  int64_t length, null_count, offset, n_buffers, n_children;
  const void** buffers;
  ArrowArray** children;
  ArrowArray* dictionary;
  void (*release)(ArrowArray*);
  void* private_data;
};
#endif

#ifndef ARROW_C_STREAM_INTERFACE
#define ARROW_C_STREAM_INTERFACE

struct ArrowArrayStream {
  int (*get_schema)(ArrowArrayStream*, ArrowSchema* out);
  int (*get_next)(ArrowArrayStream*, ArrowArray* out);
  const char* (*get_last_error)(ArrowArrayStream*);
  void (*release)(ArrowArrayStream*);
  void* private_data;
};
#endif

/// The module libburnish_arrow.so: opens the bytes of a Parquet or Arrow file, which must outlive the stream. Each of
/// its batches is checked. Gives null, or else what is wrong, which lasts until the thread's next call.
[[gnu::visibility("default")]] const char* burnish_arrow_open(const void* bytes, size_t size, ArrowArrayStream* stream);
}
