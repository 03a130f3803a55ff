#include "checkpoint/tensorflow_bundle.h"

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "checkpoint/checksum.h"
#include "checkpoint/tensorflow_entry.h"
#include "checkpoint/tensorflow_table.h"
#include "core/claims.h"
#include "core/errors.h"
#include "core/layout.h"
#include "data/bytes.h"
#include "data/table.h"

namespace burnish::checkpoint {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kIndexSuffix = ".index";
constexpr int64_t kReaderVersion = 1;

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

bool is_prefix(const fs::path& path) { return is_file(path.string() + std::string(kIndexSuffix)); }

// A text-protobuf string up to its closing quote. Bytes beyond ASCII are written in octal.
std::string unescaped(std::string_view text) {
  std::string result;
  for (size_t i = 0; i < text.size() && text[i] != '"'; ++i) {
    if (text[i] != '\\' || i + 1 == text.size()) {
      result += text[i];
    } else if (i + 3 < text.size() && text[i + 1] >= '0' && text[i + 1] <= '3') {
      result += static_cast<char>((text[i + 1] - '0') * 64 + (text[i + 2] - '0') * 8 + (text[i + 3] - '0'));
      i += 3;
    } else {
      result += text[++i];
    }
  }
  return result;
}

std::optional<std::string> latest_named_in(const fs::path& state) {
  std::ifstream lines(state);
  for (std::string line; std::getline(lines, line);) {
    const size_t quote = line.find('"');
    if (quote == std::string::npos || line.rfind("model_checkpoint_path", quote) > line.find_first_not_of(" \t"))
      continue;
    const std::string named = unescaped(line.substr(quote + 1));
    // TensorFlow often writes an absolute path, which is stale once the folder has been copied.
    const fs::path beside = state.parent_path() / named.substr(named.find_last_of("/\\") + 1);
    for (const fs::path& prefix : {state.parent_path() / named, beside}) {
      if (is_prefix(prefix)) return prefix.string();
    }
    reject("{}: it names the checkpoint '{}', but {}{} is missing; copy it there, or give another's prefix",
           state.string(), named, beside.string(), kIndexSuffix);
  }
  return std::nullopt;
}

// Over the lengths as 32-bit numbers, and then all that follows them.
std::optional<uint32_t> checksum_of_strings(std::string_view stored, int64_t count) {
  uint32_t crc = 0;
  for (uint64_t length = 0; count > 0; --count) {
    if (!take_varint(stored, length)) return std::nullopt;
    crc =
        checksum({reinterpret_cast<const char*>(&length), length > UINT32_MAX ? sizeof length : sizeof(uint32_t)}, crc);
  }
  return checksum(stored, crc);
}

bool overlap(const Slice& a, const Slice& b) {
  for (size_t axis = 0; axis < a.size(); ++axis) {
    const int64_t end = std::min(a[axis].start + a[axis].length, b[axis].start + b[axis].length);
    if (std::max(a[axis].start, b[axis].start) >= end) return false;
  }
  return true;
}

class Bundle {
 public:
  explicit Bundle(const std::string& prefix) : index_(prefix + std::string(kIndexSuffix)), table_(read_table(index_)) {
    if (!table_.contains("")) reject_index("", "has no header");
    const auto header = parse_bundle_header(table_.at(""));
    if (!header) reject_index("", "has a header that cannot be read");
    if (header->oldest_reader > kReaderVersion) {
      reject("{}: its format, {}, is newer than this build knows; export it as safetensors", index_,
             header->oldest_reader);
    }
    is_big_endian_ = header->is_big_endian;
    for (int64_t shard = 0; shard < header->shards; ++shard) {
      const std::string path = fmt::format("{}.data-{:05}-of-{:05}", prefix, shard, header->shards);
      if (!is_file(path)) reject("{}: this shard of the checkpoint is missing; copy it beside {}", path, index_);
      unclaimed_ += std::ssize(shards_.emplace_back(path, MappedFile(path)).second.bytes());
    }
  }

  NamedArrays read(const Wanted& wanted) {
    NamedArrays arrays;
    for (const auto& [name, value] : table_) {
      if (name.empty() || name[0] == '\0' || !wanted(name)) continue;
      const BundleEntry entry = entry_at(name, name);
      if (entry.dtype) {
        arrays[name] = entry.slices.empty() ? read_whole(name, entry) : join_slices(name, entry);
      } else if (entry.is_string && entry.slices.empty()) {
        verify(name, entry, checksum_of_strings(stored_bytes(name, entry), element_count(entry.shape)));
      }
    }
    return arrays;
  }

 private:
  [[noreturn]] void reject_index(const std::string& name, std::string_view fault) const {
    reject("{}: {} {}, so the checkpoint is damaged; save it again", index_, name.empty() ? "it" : "'" + name + "'",
           fault);
  }

  BundleEntry entry_at(const std::string& key, const std::string& name) const {
    if (!table_.contains(key)) reject_index(name, "lacks one of its slices");
    const auto entry = parse_bundle_entry(table_.at(key));
    if (!entry || !is_plausible({entry->dtype.value_or(DType::UInt8), entry->shape})) {
      reject_index(name, "has an entry that cannot be read");
    }
    return *entry;
  }

  std::string_view stored_bytes(const std::string& name, const BundleEntry& entry) {
    if (entry.shard < 0 || entry.shard >= std::ssize(shards_) || entry.offset < 0 || entry.size < 0) {
      reject_index(name, "lies in no shard");
    }
    const auto& [path, file] = shards_[entry.shard];
    if (entry.size > std::ssize(file.bytes()) - entry.offset) {
      reject("{}: '{}' needs {} bytes from byte {}, but the file ends at byte {}; it is cut short, so copy it again",
             path, name, entry.size, entry.offset, file.bytes().size());
    }
    unclaimed_ -= entry.size;
    if (unclaimed_ < 0) reject_index(name, "shares its bytes with another tensor");
    return data::text_of(file).substr(entry.offset, entry.size);
  }

  void verify(const std::string& name, const BundleEntry& entry, std::optional<uint32_t> found) const {
    if (found && masked(*found) == entry.checksum) return;
    reject("{}: '{}', at byte {}, has a wrong checksum; the file is damaged, so copy it again",
           shards_[entry.shard].first, name, entry.offset);
  }

  Array read_whole(const std::string& name, const BundleEntry& entry) {
    const Type type{*entry.dtype, entry.shape};
    if (!takes_bytes(type, entry.size)) reject_index(name, "has a size that does not fit its shape");
    verify(name, entry, checksum(stored_bytes(name, entry)));
    const Array array = shards_[entry.shard].second.array_at(entry.offset, type);
    return is_big_endian_ ? data::Dense::of(array).with_bytes_swapped().array() : array;
  }

  // The slice with its whole axes spelled out, and its contents.
  std::pair<Slice, Array> read_slice(const std::string& name, const BundleEntry& whole, Slice slice) {
    const BundleEntry entry = entry_at(slice_key(name, slice), name);
    bool fits = entry.dtype == whole.dtype && slice.size() == whole.shape.size() && slice.size() == entry.shape.size();
    for (size_t axis = 0; fits && axis < slice.size(); ++axis) {
      auto& [start, length] = slice[axis];
      if (length == Extent::kWhole) length = whole.shape[axis];
      fits = length == entry.shape[axis] && start >= 0 && start <= whole.shape[axis] - length;
    }
    if (!fits) reject_index(name, "has a slice that does not fit it");
    return {slice, read_whole(name, entry)};
  }

  Array join_slices(const std::string& name, const BundleEntry& whole) {
    constexpr size_t kMostSlices = 1 << 14;  // each is compared with all the others
    if (whole.slices.size() > kMostSlices) reject_index(name, fmt::format("has more than {} slices", kMostSlices));
    std::vector<std::pair<Slice, Array>> parts;
    int64_t covered = 0;
    for (const Slice& slice : whole.slices) {
      auto part = read_slice(name, whole, slice);
      if (std::ranges::any_of(parts, [&](const auto& other) { return overlap(other.first, part.first); })) {
        reject_index(name, "has slices that overlap");
      }
      covered += parts.emplace_back(std::move(part)).second.size();
    }
    if (covered != element_count(whole.shape)) reject_index(name, "lacks one of its slices");
    const Array joined = Array::uninitialized({*whole.dtype, whole.shape});
    for (const auto& [slice, part] : parts) {
      Axes starts;
      for (const Extent& extent : slice) starts.push_back(extent.start);
      const Layout place = Layout::dense(whole.shape).sliced(starts, Axes(starts.size(), 1), part.shape());
      StridedCopy(place, Layout::dense(part.shape()), size_of(part.dtype()))(joined.data(), part.data());
    }
    return joined;
  }

  std::string index_;
  std::map<std::string, std::string> table_;
  bool is_big_endian_ = false;
  int64_t unclaimed_ = 0;  // the shards' bytes that no tensor has taken
  std::vector<std::pair<std::string, MappedFile>> shards_;
};

}  // namespace

std::optional<std::string> find_bundle(const std::string& path) {
  const fs::path given(path);
  if (is_prefix(given)) return path;
  if (is_file(given)) {
    if (given.filename() == "checkpoint") return latest_named_in(given);
    const std::string suffix = given.extension().string();
    if (suffix == kIndexSuffix || suffix == ".meta" || suffix.starts_with(".data-")) {
      return fs::path(given).replace_extension().string();
    }
  }
  if (is_file(given / "checkpoint")) return latest_named_in(given / "checkpoint");
  const fs::path saved_model = given / "variables" / "variables";
  return is_prefix(saved_model) ? std::optional(saved_model.string()) : std::nullopt;
}

NamedArrays read_bundle(const std::string& prefix, const Wanted& wanted) { return Bundle(prefix).read(wanted); }

}  // namespace burnish::checkpoint
