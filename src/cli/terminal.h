#pragma once

#include <fmt/format.h>

#include <cstdio>

#include "burnish/detail/text.h"

// What the commands show. A terminal obeys no control character in it, whatever the files that it came from hold.
namespace burnish::cli {

using namespace detail;

/// A failure to write does not throw, since a run must outlive the reader of its output. `main` reports it.
void show(std::FILE* stream, std::string_view text);

template <class... Arguments>
void print(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  show(stdout, fmt::format(format, std::forward<Arguments>(arguments)...));
}

/// To standard error.
void print_note(const std::string& text);

/// Prints aligned columns, each line indented. A column is right-aligned if its letter in `alignments` is 'r'.
void print_table(Rows rows, std::string_view alignments);

/// Lists the arrays that were written to a file.
void print_written(const std::string& path, const TensorMap& arrays);

/// What goes with a score: that of the trivial answer, and the hardest classes.
void print_details(const Score& score);

}  // namespace burnish::cli
