#pragma once

#include <cstdio>
#include <functional>
#include <string>
#include <string_view>

namespace assay {

/// Receives a document piece by piece, so that a large report is never whole in memory.
using Sink = std::function<void(std::string_view)>;

/// Whether the path is "-", or another name for where standard output goes.
bool is_standard_output(const std::string& path);

/// Throws InputError if the file could not be written. It changes nothing but to create missing folders.
void check_writable(const std::string& path);

/// The one writer of assay's files. A regular file is replaced whole or not at all, and keeps its mode. A symbolic link
/// stays, and the file behind it is replaced. A device or a pipe is written in place. Throws InputError.
void write_file(const std::string& path, const std::function<void(const Sink&)>& write);

/// For a file that other programs add to as well.
void append_to_file(const std::string& path, std::string_view text);

}  // namespace assay
