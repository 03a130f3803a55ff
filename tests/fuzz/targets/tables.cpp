#include "fuzz/support/tables.h"

#include "burnish/detail/option.h"
#include "data/sparse_files.h"
#include "fuzz/support/files.h"
#include "fuzz/targets.h"

namespace burnish::fuzz {

void tables(std::string_view input) {
  const std::vector<File> files = files_in(input);
  const Scratch scratch(files);
  const std::string path = scratch.path(files[0].name);
  if (path.ends_with(".mtx")) {
    is_accepted([&] { data::read_sparse(path); }, Size::Any);
  } else if (path.ends_with(".toml")) {
    is_accepted([&] { detail::options::read_config(path); });
  } else {
    is_accepted([&] { use_columns(data::read_table(path)); });
  }
}

}  // namespace burnish::fuzz
