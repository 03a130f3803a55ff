#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>

#include "frameworks/native.h"

namespace assay {
namespace {

struct Signature {
  std::string_view text;
  NativePointer (*framework)();
};

// assay itself holds all of the signatures, and may well be the command of a CTest test. It also holds the first.
constexpr std::array<Signature, 7> signatures = {{
    {"assay tells frameworks by these strings", nullptr},
    // For each, a symbol that shows in a shared link and a string that survives stripping a static one.
    {"_ZN7testing8internal23MakeAndRegisterTestInfo", googletest_framework},
    {"This program contains tests written using", googletest_framework},
    {"_ZN7doctest6detail7regTest", doctest_framework},
    {"[doctest] ", doctest_framework},
    {"_ZN5Catch7AutoReg", catch2_framework},
    {"--list-reporters", catch2_framework},
}};

}  // namespace

NativePointer detect_framework(const std::string& path) {
  constexpr size_t overlap = 64;  // longer than any signature
  std::ifstream file(path, std::ios::binary);
  std::string block(size_t{1} << 20U, '\0');
  size_t best = signatures.size();
  for (bool first = true; file.read(&block[overlap], static_cast<std::streamsize>(block.size() - overlap)).gcount() > 0;
       first = false) {
    if (first && block.compare(overlap, 4, "\177ELF") != 0) return nullptr;
    const size_t size = overlap + file.gcount();
    for (size_t i = 0; i < best; ++i) {
      if (memmem(block.data(), size, signatures[i].text.data(), signatures[i].text.size()) != nullptr) best = i;
    }
    std::memmove(block.data(), &block[size - overlap], overlap);
  }
  return best == 0 || best == signatures.size() ? nullptr : signatures[best].framework();
}

}  // namespace assay
