#include "data/text.h"

#include <gmock/gmock.h>

#include <cmath>

#include "burnish/error.h"
#include "data/bytes.h"
#include "data/settings.h"

namespace burnish::data {
namespace {

using namespace std::string_literals;
using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

Array file_holding(const std::string& text) {
  return Array::borrow({DType::UInt8, {std::ssize(text)}}, text.data()).copy();
}

std::string decode(const std::string& bytes, const std::string& encoding = "") {
  return std::string(text_of(decoded_text(file_holding(bytes), encoding, "a.csv")));
}

TEST(DecodedText, Utf8IsNotCopied) {
  const Array bytes = file_holding("\xEF\xBB\xBFgrün");
  EXPECT_EQ(decoded_text(bytes, "", "a.csv").data(), bytes.data() + 3);
  EXPECT_EQ(decode(""), "");
}

TEST(DecodedText, AMarkComesBeforeTheOption) {
  EXPECT_EQ(decode("\xFF\xFE\xFC\0\x3D\xD8\0\xDE"s, "latin1"), "ü😀");
  EXPECT_EQ(decode("\xFE\xFF\0\xFC"s), "ü");
  EXPECT_EQ(decode("\xFF\xFE\0\0\xFC\0\0\0"s), "ü");
  EXPECT_EQ(decode("\0\0\xFE\xFF\0\0\0\xFC"s), "ü");
}

TEST(DecodedText, TheOptionNamesAnyOtherEncoding) {
  EXPECT_EQ(decode("\x80 wei\xDF", "windows-1252"), "€ weiß");
  EXPECT_EQ(decode("\x93\xFA\x96\x7B", "shift_jis"), "日本");
  EXPECT_EQ(decode("Vi\xEAt", "windows-1258"), "Viêt");  // which holds each letter back for an accent
  EXPECT_THAT([] { decode("a", "klingon"); }, ThrowsMessage<InputError>(HasSubstr("--encoding")));
}

TEST(DecodedText, ALongFileIsWhole) {
  std::string expected;
  for (int i = 0; i < 700'000; ++i) expected += "€";
  EXPECT_EQ(decode(std::string(700'000, '\x80'), "cp1252"), expected);
  EXPECT_EQ(decode(expected), expected);
}

TEST(DecodedText, BadBytesAreRejectedWithTheirLine) {
  for (const char* bad : {"\xFC", "\xC3", "\xC0\x80", "\xED\xA0\x80", "\xF4\x90\x80\x80"}) {
    for (const char* lines : {"a\nb\n", "a\r\nb\r\n", "a\rb\r"}) {
      EXPECT_THAT([&] { decode(std::string(lines) + bad); },
                  ThrowsMessage<InputError>(AllOf(HasSubstr("a.csv: line 3"), HasSubstr("--encoding"))));
    }
  }
  EXPECT_THAT([] { decode("\xFF\xFE\n\0x"s); }, ThrowsMessage<InputError>(HasSubstr("line 2 is not UTF-16LE")));
}

TEST(Composed, JoinsALetterAndItsAccent) {
  EXPECT_EQ(composed("cafe\u0301"), "caf\u00e9");
  EXPECT_EQ(composed("caf\xE9"), "caf\xE9");
}

TEST(Setting, TakesPythonsNumbers) {
  const Setting setting = Setting::parse(R"({"a": [Infinity, -Infinity, NaN], "b": "\"NaN Infinity"})", "config");
  const std::vector<Setting> numbers = setting["a"].list();
  EXPECT_EQ(numbers[0].number(), INFINITY);
  EXPECT_EQ(numbers[1].number(), -INFINITY);
  EXPECT_FALSE(numbers[2]);
  EXPECT_EQ(setting["b"].text(), "\"NaN Infinity");
  EXPECT_THAT([] { Setting::parse("[Inf]", "config"); },
              ThrowsMessage<InputError>(HasSubstr("config: it is not valid")));
}

}  // namespace
}  // namespace burnish::data
