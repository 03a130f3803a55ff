#pragma once

#include "data/table.h"
#include "model/network.h"

// The checks that an output harms nothing.
namespace burnish::run {

using Paths = std::vector<std::string>;

/// The model's files, their side files, the adapters applied to it, and the settings files beside it.
Paths files_of(const model::Network& network);

/// The table's files, and its tokenizer if one is named.
Paths files_of(const data::Table& table);

/// True if both name one file, by whatever links and spellings, or would once it exists.
bool is_same_file(const std::string& a, const std::string& b);

/// See detail::require_output.
void require_output(const std::string& path, const Paths& read, const Paths& suffixes);

/// Rejects an output of this size for which its disk, or the limit on the size of files, leaves no room.
void require_room(const std::string& path, size_t bytes);

}  // namespace burnish::run
