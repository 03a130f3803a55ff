#include "data/bytes.h"
#include "data/formats/npy.h"
#include "data/sparse_files.h"
#include "fuzz/support/files.h"
#include "fuzz/support/tables.h"
#include "fuzz/targets.h"

namespace burnish::fuzz {

void arrays(std::string_view input) {
  const std::vector<File> files = files_in(input);
  const Scratch scratch(files);
  if (files[0].name != "format") {
    is_accepted([&] { use_columns(data::read_table(scratch.path(files[0].name))); });
    return;
  }
  // The members of SciPy's archive, which its checksums would otherwise shield.
  data::Table members;
  const auto read_members = [&] {
    for (const File& file : files)
      members.columns.push_back(data::read_npy(data::read_bytes(scratch.path(file.name)), file.name, file.name));
  };
  if (is_accepted(read_members)) is_accepted([&] { data::read_scipy_arrays(members); }, Size::Any);
}

}  // namespace burnish::fuzz
