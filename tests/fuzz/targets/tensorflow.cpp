#include "checkpoint/checksum.h"
#include "checkpoint/source.h"
#include "checkpoint/tensorflow_table.h"
#include "fuzz/support/files.h"
#include "fuzz/targets.h"

namespace burnish::fuzz {
namespace {

std::string varint(size_t number) {
  std::string text;
  for (; number >= 0x80; number >>= 7) text += static_cast<char>(number | 0x80);
  return text + static_cast<char>(number);
}

template <class Number>
std::string fixed(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

// `block` ends with the byte that says how it is compressed. Gives its handle.
std::string append_block(const std::string& block, std::string& table) {
  const std::string handle = varint(table.size()) + varint(block.size() - 1);
  table += block + fixed(checkpoint::masked(checkpoint::checksum(block)));
  return handle;
}

// An index with the right checksums around one block of entries.
std::string index_of(const std::string& block) {
  constexpr size_t kHandleBytes = 40;
  const std::string no_restarts(sizeof(uint32_t) + 1, '\0');
  std::string table;
  const std::string handle = append_block(block, table);
  std::string footer = append_block(no_restarts, table);
  footer += append_block(varint(0) + varint(0) + varint(handle.size()) + handle + no_restarts, table);
  footer.resize(kHandleBytes);
  return table + footer + fixed(uint64_t{0xDB4775248B80FB57});
}

}  // namespace

void tensorflow(std::string_view input) {
  std::vector<File> files = files_in(input);
  if (files[0].name == "block" && !files[0].contents.empty()) files[0] = {"a.index", index_of(files[0].contents)};
  const Scratch scratch(files);
  is_accepted([&] {
    for (const auto& [name, array] : checkpoint::read_source(scratch.path()).arrays) array.copy();
  });
}

}  // namespace burnish::fuzz
