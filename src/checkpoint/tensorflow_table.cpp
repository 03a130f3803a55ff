#include "checkpoint/tensorflow_table.h"

#include <snappy.h>

#include <bit>
#include <vector>

#include "checkpoint/checksum.h"
#include "core/errors.h"
#include "data/bytes.h"

namespace burnish::checkpoint {
namespace {

constexpr size_t kFooterBytes = 48;
constexpr uint64_t kMagic = 0xDB4775248B80FB57;
constexpr size_t kTrailerBytes = 5;
constexpr char kRaw = 0, kSnappy = 1;

// No Snappy stream expands more than this, so a larger claim is refused before any memory is taken for it.
constexpr size_t kLargestExpansion = 32;
// Keys share prefixes, so a few bytes could otherwise claim many.
constexpr size_t kLongestKey = 1 << 14;
constexpr size_t kMostKeyBytes = size_t{128} << 20;
constexpr size_t kMostKeys = size_t{1} << 21;

template <class Number>
Number number_at(std::string_view bytes, size_t position) {
  Number number{};
  std::memcpy(&number, bytes.data() + position, sizeof number);
  return number;
}

class TableReader {
 public:
  explicit TableReader(const std::string& path) : path_(path), mapped_(path), file_(data::text_of(mapped_)) {}

  std::map<std::string, std::string> read() {
    require(file_.size() >= kFooterBytes && number_at<uint64_t>(file_, file_.size() - sizeof kMagic) == kMagic,
            "it does not end as one");
    std::string_view footer = file_.substr(file_.size() - kFooterBytes, kFooterBytes - sizeof kMagic);
    take_block(footer);  // the metaindex, which is only verified
    const std::string index = take_block(footer);
    require(footer.find_first_not_of('\0') == std::string_view::npos, "its footer has stray bytes");
    std::map<std::string, std::string> table;
    for (const auto& [separator, value] : entries_in(index)) {
      std::string_view handle = value;
      for (auto& entry : entries_in(take_block(handle))) {
        require(table.insert(std::move(entry)).second, "a key repeats");
      }
    }
    return table;
  }

 private:
  void require(bool condition, std::string_view cause) const {
    if (condition) return;
    reject("{}: this is no TensorFlow checkpoint index, or it is damaged or cut short ({}); copy it again", path_,
           cause);
  }

  uint64_t take_number(std::string_view& bytes) const {
    uint64_t number = 0;
    require(take_varint(bytes, number), "a number is cut short");
    return number;
  }

  // Removes a handle from the front of `handles`, and gives the block that it points at.
  std::string take_block(std::string_view& handles) {
    const uint64_t offset = take_number(handles);
    const uint64_t size = take_number(handles);
    const size_t end = file_.size() - kFooterBytes;
    require(offset <= end && size <= end - offset && kTrailerBytes <= end - offset - size, "a block passes its end");
    block_bytes_ += size + kTrailerBytes;
    require(block_bytes_ <= end, "its blocks overlap");
    require(masked(checksum(file_.substr(offset, size + 1))) == number_at<uint32_t>(file_, offset + size + 1),
            fmt::format("a wrong checksum in the block at byte {}", offset));
    const std::string_view stored = file_.substr(offset, size);
    if (file_[offset + size] == kRaw) return std::string(stored);
    size_t length = 0;
    std::string block;
    require(file_[offset + size] == kSnappy && snappy::GetUncompressedLength(stored.data(), stored.size(), &length) &&
                length / kLargestExpansion <= size && snappy::Uncompress(stored.data(), stored.size(), &block),
            "a block cannot be decompressed");
    return block;
  }

  std::vector<std::pair<std::string, std::string>> entries_in(std::string_view block) {
    constexpr size_t kWord = sizeof(uint32_t);
    require(block.size() >= kWord, "a block is too short");
    const size_t restarts = number_at<uint32_t>(block, block.size() - kWord);
    require(restarts < block.size() / kWord, "a block is too short");
    block.remove_suffix((restarts + 1) * kWord);
    std::vector<std::pair<std::string, std::string>> entries;
    for (std::string key; !block.empty();) {
      const uint64_t shared = take_number(block);
      const uint64_t unshared = take_number(block);
      const uint64_t value_size = take_number(block);
      require(shared <= key.size() && unshared <= block.size() && value_size <= block.size() - unshared &&
                  shared + unshared <= kLongestKey,
              "an entry passes the end of its block");
      key_bytes_ += shared + unshared;
      require(++keys_ <= kMostKeys && key_bytes_ <= kMostKeyBytes, "it has more names than any checkpoint");
      key.replace(shared, std::string::npos, block.substr(0, unshared));
      entries.emplace_back(key, block.substr(unshared, value_size));
      block.remove_prefix(unshared + value_size);
    }
    return entries;
  }

  std::string path_;
  MappedFile mapped_;
  std::string_view file_;
  size_t block_bytes_ = 0, keys_ = 0, key_bytes_ = 0;  // read so far
};

}  // namespace

std::map<std::string, std::string> read_table(const std::string& path) { return TableReader(path).read(); }

uint32_t masked(uint32_t crc) { return std::rotr(crc, 15) + 0xA282EAD8; }

bool take_varint(std::string_view& bytes, uint64_t& value) {
  value = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    value |= static_cast<uint64_t>(byte & 0x7F) << shift;
    if (byte < 0x80) return byte != 0 || shift == 0;  // a flipped bit can make a longer form of the same number
  }
  return false;
}

}  // namespace burnish::checkpoint
