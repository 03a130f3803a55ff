#include "data/tokenizer/checksum.h"

#include <fmt/format.h>
#include <zlib.h>

#include <bit>
#include <cmath>

namespace burnish::data {
namespace {

// A score counts as a float, since tools print it with more or fewer digits.
std::string number_text(double number) {
  if (number == std::floor(number)) return fmt::format("{:.0f}", number);
  return fmt::format("x{:08x}", std::bit_cast<uint32_t>(static_cast<float>(number)));
}

class Checksum {
 public:
  // Objects come with their keys sorted. A null is the same as no key.
  void add(const Setting& value) {
    if (value.is_text()) {
      add_bytes('s', value.text());
    } else if (value.is_number()) {
      add_bytes('n', number_text(value.number()));
    } else if (value.is_flag()) {
      add_bytes(value.flag_or(false) ? 't' : 'f', "");
    } else if (value.is_list()) {
      for (const Setting& element : value.list()) add(element);
    } else if (value.is_object()) {
      value.for_each_key([&](const std::string& key, const Setting& member) {
        if (!member) return;
        add_bytes('k', key);
        add(member);
      });
    }
    add_bytes('.', "");
  }

  std::string digits() const { return fmt::format("{:08x}{:08x}", crc_, adler_); }

 private:
  void add_bytes(char kind, std::string_view bytes) {
    const std::string framed = fmt::format("{}{}:{}", kind, bytes.size(), bytes);
    crc_ = crc32_z(crc_, reinterpret_cast<const Bytef*>(framed.data()), framed.size());
    adler_ = adler32_z(adler_, reinterpret_cast<const Bytef*>(framed.data()), framed.size());
  }

  uLong crc_ = 0, adler_ = 1;
};

}  // namespace

std::string tokenizer_checksum(const Setting& file) {
  Checksum checksum;
  for (const char* part : {"added_tokens", "normalizer", "pre_tokenizer", "model", "post_processor"})
    checksum.add(file[part]);
  return checksum.digits();
}

}  // namespace burnish::data
