#include "data/npz.h"

#include <utf8proc.h>
#include <zip.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <deque>
#include <future>
#include <utility>

#include "core/atomic_file.h"
#include "core/errors.h"
#include "data/bytes.h"
#include "data/formats/npy.h"
#include "data/spool.h"

namespace burnish::data {
namespace {

using Archive = std::unique_ptr<zip_t, void (*)(zip_t*)>;
using Source = std::unique_ptr<zip_source_t, void (*)(zip_source_t*)>;
using Member = std::unique_ptr<zip_file_t, int (*)(zip_file_t*)>;

constexpr std::string_view kSuffix = ".npy";

// No deflate stream expands more than this, so a larger claim is refused before any memory is taken for it.
constexpr uint64_t kLargestExpansion = 1032;

[[noreturn]] void reject_damaged(const std::string& place, std::string_view cause) {
  reject("{}: the archive is damaged or cut short ({}); copy or save it again", place, cause);
}

Archive open_archive(const Source& source, int flags) {
  Archive archive(source ? zip_open_from_source(source.get(), flags, nullptr) : nullptr, zip_discard);
  if (archive) zip_source_keep(source.get());  // the archive took over one reference
  return archive;
}

Array inflate_member(const Array& bytes, zip_source_t* source, zip_file_t* member, const zip_stat_t& status,
                     const std::string& place) {
  if (status.size / kLargestExpansion > status.comp_size) reject_damaged(place, "an impossible size");
  Spool contents;
  Scan scan(bytes);
  std::vector<char> piece(kLongestNpyHeader);
  int64_t got = 0;
  // Reading past the end is what checks the checksum.
  while ((got = zip_fread(member, piece.data(), piece.size())) > 0 && std::cmp_less(contents.size(), status.size)) {
    if (contents.size() == 0 && got == std::ssize(piece)) {
      require_npy_size({piece.data(), piece.size()}, static_cast<int64_t>(status.size), place);
    }
    contents.write(piece.data(), got);
    scan.reach(bytes.data<char>() + std::max<int64_t>(zip_source_tell(source), 0));
  }
  if (got != 0 || std::cmp_not_equal(contents.size(), status.size)) {
    reject_damaged(place, "it does not inflate to its size and checksum");
  }
  return contents.finish();
}

uint32_t checksum_of(const Array& bytes) {
  uLong sum = 0;
  for_each_piece(bytes, [&](std::string_view piece) {
    sum = crc32_z(sum, reinterpret_cast<const Bytef*>(piece.data()), piece.size());
  });
  return sum;
}

// libzip does not tell where a member lies, but its source stands just past the first byte once that has been read.
Array member_in_place(const Array& bytes, zip_source_t* source, zip_file_t* member, const zip_stat_t& status,
                      const std::string& place) {
  char first = 0;
  const int64_t start = zip_fread(member, &first, 1) == 1 ? zip_source_tell(source) - 1 : -1;
  const bool fits = status.size == status.comp_size && std::cmp_less_equal(status.size, bytes.size() - start);
  if (start < 0 || !fits) reject_damaged(place, "a wrong size");
  const Array contents = bytes.rows(start, static_cast<int64_t>(status.size));
  if (checksum_of(contents) != status.crc) reject_damaged(place, "a wrong checksum");
  return contents;
}

// A large file's rows are read with a system call each, which for a shuffled narrow row costs several times what a
// small model does. So such an array is copied to memory once it is read in that way, while `room` lasts.
Column cached_if_narrow(Column column, size_t& room) {
  constexpr size_t kWidestRow = 64;
  auto* cached = std::get_if<Dense>(&column.kind);
  if (cached == nullptr) return column;
  const Dense stored = *cached;
  const size_t row_bytes = stored.row_bytes(), bytes = stored.type.bytes();
  if (row_bytes > kWidestRow || bytes <= kLargestResidentBytes || bytes > room) return column;
  room -= bytes;
  const auto copy = [stored] {
    const Array whole = Array::uninitialized(stored.type);
    stored.read(0, stored.rows(), whole.data());
    return whole;
  };
  cached->decode = [stored, row_bytes, whole = std::async(std::launch::deferred, copy).share()](
                       int64_t first, int64_t count, std::byte* rows) {
    if (count != 1) return stored.read(first, count, rows);
    std::copy_n(whole.get().data() + first * row_bytes, row_bytes, rows);
  };
  cached->bytes.reset();
  return column;
}

// A row for each string, padded with zeros, as NumPy keeps them. A byte that is not UTF-8 becomes U+FFFD.
Array code_points_of(const Array& strings) {
  std::vector<std::vector<int32_t>> rows(strings.size());
  size_t longest = 1;
  for (int64_t i = 0; i < strings.size(); ++i) {
    for (std::string_view rest = strings.string_at(i); !rest.empty();) {
      int32_t point = 0;
      const auto length = utf8proc_iterate(reinterpret_cast<const uint8_t*>(rest.data()), std::ssize(rest), &point);
      rows[i].push_back(length > 0 ? point : 0xFFFD);
      rest.remove_prefix(std::max<int64_t>(length, 1));
    }
    longest = std::max(longest, rows[i].size());
  }
  Array letters = Array::zeros({DType::Int32, {strings.size(), static_cast<int64_t>(longest)}});
  for (size_t i = 0; i < rows.size(); ++i) std::ranges::copy(rows[i], letters.data<int32_t>() + i * longest);
  return letters;
}

void add_member(zip_t* archive, const std::string& name, std::string& header, const Array& array) {
  constexpr uint16_t kFirstDosDate = 1 << 5 | 1;  // a fixed date gives the same file for the same arrays
  const std::array<zip_buffer_fragment_t, 2> parts{
      {{reinterpret_cast<uint8_t*>(header.data()), header.size()}, {array.data<uint8_t>(), array.bytes()}}};
  zip_source_t* source = zip_source_buffer_fragment(archive, parts.data(), parts.size(), 0);
  const int64_t index = zip_file_add(archive, (name + std::string(kSuffix)).c_str(), source, ZIP_FL_ENC_GUESS);
  if (index < 0) {
    zip_source_free(source);
    fail("the array '{}' cannot be stored: {}", name, zip_strerror(archive));
  }
  zip_set_file_compression(archive, index, ZIP_CM_STORE, 0);
  zip_file_set_dostime(archive, index, 0, kFirstDosDate, 0);
}

}  // namespace

bool is_npz(const Array& bytes) { return text_of(bytes).starts_with("PK\3\4") || text_of(bytes).starts_with("PK\5\6"); }

std::vector<Column> read_npz(const Array& bytes, const std::string& path) {
  const Source source(zip_source_buffer_create(bytes.data(), bytes.bytes(), 0, nullptr), zip_source_free);
  const Archive archive = open_archive(source, ZIP_RDONLY);
  if (!archive) reject_damaged(path, "its list of contents cannot be read");
  require_few_columns(zip_get_num_entries(archive.get(), 0), path);
  std::vector<Column> columns;
  size_t cache_room = size_t{128} << 20;
  uint64_t unclaimed = bytes.bytes();  // members that share their bytes could unpack to any size
  for (int64_t index = 0; index < zip_get_num_entries(archive.get(), 0); ++index) {
    zip_stat_t status{};
    if (zip_stat_index(archive.get(), index, 0, &status) != 0) reject_damaged(path, zip_strerror(archive.get()));
    std::string name = status.name;
    if (!name.ends_with(kSuffix) || name.starts_with("__MACOSX/")) continue;
    name.resize(name.size() - kSuffix.size());
    const std::string place = fmt::format("{}, array '{}'", path, name);
    if (status.comp_size > unclaimed) reject_damaged(place, "a wrong size");
    unclaimed -= status.comp_size;
    const Member member(zip_fopen_index(archive.get(), index, 0), zip_fclose);
    if (!member) reject_damaged(place, zip_strerror(archive.get()));
    const Array contents = status.comp_method == ZIP_CM_STORE
                               ? member_in_place(bytes, source.get(), member.get(), status, place)
                               : inflate_member(bytes, source.get(), member.get(), status, place);
    columns.push_back(cached_if_narrow(read_npy(contents, name, place), cache_room));
  }
  if (columns.empty()) reject("{}: this archive holds no .npy arrays; save the data as CSV, or with numpy.savez", path);
  return columns;
}

void write_npz(const std::string& path, const std::map<std::string, Array>& arrays,
               const std::map<std::string, std::string>& texts) {
  if (arrays.empty()) reject("{}: there are no arrays to write", path);
  AtomicFile file(path);
  std::deque<std::pair<std::string, Array>> members;  // read when the archive closes
  const Source memory(zip_source_buffer_create(nullptr, 0, 0, nullptr), zip_source_free);
  Archive archive = open_archive(memory, ZIP_TRUNCATE);
  if (!archive) fail("{}: out of memory", path);
  for (const auto& [name, array] : arrays) {
    if (array.dtype() == DType::String) {
      const Array letters = code_points_of(array);
      add_member(
          archive.get(), name,
          members.emplace_back(npy_header(fmt::format("<U{}", letters.shape()[1]), array.shape()), letters).first,
          letters);
      continue;
    }
    const Array stored = array.converted(numpy_dtype_for(array.dtype()));
    add_member(archive.get(), name, members.emplace_back(npy_header(stored.type()), stored).first, stored);
  }
  for (const auto& [name, text] : texts) {
    const Array letters = Array::borrow({DType::UInt8, {std::ssize(text)}}, text.data());
    const std::string header = npy_header(fmt::format("|S{}", text.size()), {});
    add_member(archive.get(), name, members.emplace_back(header, letters).first, letters);
  }
  zip_t* closing = archive.release();
  if (zip_close(closing) != 0) {
    archive.reset(closing);
    fail("{}: {}", path, zip_strerror(closing));
  }
  if (zip_source_open(memory.get()) != 0) fail("{}: the archive could not be made", path);
  std::vector<char> chunk(size_t{1} << 20);
  while (const int64_t got = zip_source_read(memory.get(), chunk.data(), chunk.size())) {
    if (got < 0) fail("{}: the archive could not be made", path);
    file.write(chunk.data(), got);
  }
  file.commit();
}

}  // namespace burnish::data
