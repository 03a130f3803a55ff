// Matrix Market: a banner, comments, a line of sizes, and then a line for each entry.
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include "core/atomic_file.h"
#include "core/errors.h"
#include "data/sparse_files.h"
#include "data/text.h"

namespace burnish::data {
namespace {

// The lines that hold something, as words.
class Lines {
 public:
  explicit Lines(std::string_view text) : rest_(text) {}

  bool next(bool skips_comments = true) {
    do {
      if (rest_.empty()) return false;
      read_line();
    } while (words_.empty() || (skips_comments && words_[0].starts_with('%')));
    return true;
  }

  const std::vector<std::string_view>& words() const { return words_; }

  [[noreturn]] void reject_line(std::string_view fault) const { reject("line {}: {}", number_, fault); }

  void require_words(size_t count, std::string_view what) const {
    if (words_.size() == count) return;
    reject_line(fmt::format("expected {}, with spaces between them, but found {} words", what, words_.size()));
  }

  // Some programs write indices as they write values, such as 1.0e+00.
  int64_t whole(size_t word, int64_t low, int64_t high, std::string_view what) const {
    std::optional<int64_t> number = parsed<int64_t>(words_[word]);
    if (const auto real = number ? std::nullopt : parsed<double>(words_[word])) {
      if (*real == std::floor(*real) && std::abs(*real) <= 0x1p53) number = static_cast<int64_t>(*real);
    }
    if (number && *number >= low && *number <= high) return *number;
    reject_line(fmt::format("the {} is '{}', but must be a whole number from {} to {}", what, shown(word), low, high));
  }

  double real(size_t word) const {
    if (const auto number = parsed<double>(words_[word])) return *number;
    std::string text(words_[word]);
    std::ranges::replace_if(text, [](char c) { return c == 'd' || c == 'D'; }, 'e');  // Fortran's exponent
    if (const auto number = parsed<double>(text)) return *number;
    reject_line(fmt::format("'{}' is not a float64; write it like -1.5 or 2e-3", shown(word)));
  }

 private:
  void read_line() {
    constexpr size_t kMostWords = 64;
    const auto is_space = [](char c) { return c == ' ' || c == '\t'; };
    const auto is_end = [](char c) { return c == '\n' || c == '\r'; };
    const std::string_view line(rest_.begin(), std::ranges::find_if(rest_, is_end));
    rest_.remove_prefix(line.size());
    rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : std::min<size_t>(rest_.size(), 1));
    ++number_;
    words_.clear();
    for (const char* start = line.begin(); (start = std::find_if_not(start, line.end(), is_space)) != line.end();) {
      start = words_.emplace_back(start, std::find_if(start, line.end(), is_space)).end();
      if (words_[0].starts_with('%') && words_.size() == kMostWords) break;
      if (words_.size() > kMostWords)
        reject_line(fmt::format("it has more than {} words; give each entry a line", kMostWords));
    }
  }

  template <class Number>
  static std::optional<Number> parsed(std::string_view text) {
    if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
    Number number{};
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
  }

  std::string_view shown(size_t word) const { return words_[word].substr(0, 40); }

  std::string_view rest_;
  std::vector<std::string_view> words_;
  int64_t number_ = 0;
};

enum class Symmetry : uint8_t { General, Symmetric, Skew, Hermitian };

struct Banner {
  bool is_array;
  size_t value_words;  // none for a pattern, and two for a complex number
  Symmetry symmetry;
};

Banner read_banner(Lines& lines) {
  if (!lines.next(false) ||
      !(same_word(lines.words()[0], "%%MatrixMarket") || same_word(lines.words()[0], "%MatrixMarket"))) {
    reject("it neither starts with %%MatrixMarket nor is a .npz; save it with SciPy's mmwrite or save_npz");
  }
  lines.require_words(5, "a banner such as '%%MatrixMarket matrix coordinate real general'");
  const auto choice = [&](size_t word, const std::vector<std::string_view>& known) -> size_t {
    const auto found = std::ranges::find_if(known, [&](auto name) { return same_word(name, lines.words()[word]); });
    if (found != known.end()) return found - known.begin();
    lines.reject_line(fmt::format("word {} of the banner must be {}", word + 1, fmt::join(known, " or ")));
  };
  choice(1, {"matrix"});
  const bool is_array = choice(2, {"coordinate", "array"}) == 1;
  const size_t field = choice(3, {"pattern", "real", "complex", "double", "integer", "unsigned-integer"});
  if (is_array && field == 0) lines.reject_line("an array cannot be a pattern; write 'coordinate'");
  return {is_array, field <= 2 ? field : 1,
          static_cast<Symmetry>(choice(4, {"general", "symmetric", "skew-symmetric", "hermitian"}))};
}

class Reader {
 public:
  explicit Reader(std::string_view text) : lines_(text), banner_(read_banner(lines_)) {}

  StoredMatrix read() && {
    const int64_t count = read_sizes();
    for (int64_t entry = 0; entry < count; ++entry) {
      if (!lines_.next()) reject("it declares {} entries, but ends after {}; copy or save it again", count, entry);
      banner_.is_array ? read_element() : read_entry();
    }
    if (lines_.next())
      lines_.reject_line(fmt::format("more follows the {} entries declared; correct the count", count));
    const DType dtype = banner_.value_words == 2 ? DType::Complex128 : DType::Float64;
    return StoredMatrix::from_places(extent_, rows_, columns_,
                                     Array::borrow({dtype, {std::ssize(rows_)}}, parts_.data()));
  }

 private:
  // Gives the number of lines to come. Nothing is reserved for them, so a false claim costs no memory.
  int64_t read_sizes() {
    constexpr int64_t kLargest = int64_t{1} << 56;
    if (!lines_.next()) reject("it ends before its line of sizes; copy or save it again");
    lines_.require_words(banner_.is_array ? 2 : 3, banner_.is_array ? "the numbers of rows and columns"
                                                                    : "the numbers of rows, columns and entries");
    extent_ = {1, lines_.whole(0, 0, kLargest, "number of rows"), lines_.whole(1, 0, kLargest, "number of columns")};
    if (banner_.symmetry != Symmetry::General && extent_.rows != extent_.columns) {
      lines_.reject_line("a matrix that is not square has no symmetry; write 'general' in the banner");
    }
    if (!banner_.is_array) return lines_.whole(2, 0, kLargest, "number of entries");
    next_row_ = first_row_of(0);
    const int64_t elements = element_count({extent_.rows, extent_.columns});
    if (banner_.symmetry == Symmetry::General) return elements;
    return (elements + (banner_.symmetry == Symmetry::Skew ? -extent_.rows : extent_.rows)) / 2;
  }

  void read_entry() {
    constexpr std::array<std::string_view, 3> kContents{"a row and a column", "a row, a column and a value",
                                                        "a row, a column, and a real and an imaginary part"};
    lines_.require_words(2 + banner_.value_words, kContents[banner_.value_words]);
    const int64_t row = lines_.whole(0, 1, extent_.rows, "row") - 1;
    const int64_t column = lines_.whole(1, 1, extent_.columns, "column") - 1;
    add(row, column, value_from(2));
  }

  // An array lists its columns in turn, and of a symmetric one only what is below the diagonal or on it.
  void read_element() {
    lines_.require_words(banner_.value_words, banner_.value_words == 1 ? "one value" : "a real and an imaginary part");
    if (const Complex value = value_from(0); value != Complex()) add(next_row_, next_column_, value);
    if (++next_row_ == extent_.rows) next_row_ = first_row_of(++next_column_);
  }

  int64_t first_row_of(int64_t column) const {
    if (banner_.symmetry == Symmetry::General) return 0;
    return banner_.symmetry == Symmetry::Skew ? column + 1 : column;
  }

  Complex value_from(size_t word) const {
    if (banner_.value_words == 0) return 1;
    return {lines_.real(word), banner_.value_words == 2 ? lines_.real(word + 1) : 0};
  }

  void add(int64_t row, int64_t column, Complex value) {
    store(row, column, value);
    if (banner_.symmetry == Symmetry::General || row == column) return;
    if (banner_.symmetry == Symmetry::Hermitian) value = std::conj(value);
    store(column, row, banner_.symmetry == Symmetry::Skew ? -value : value);
  }

  void store(int64_t row, int64_t column, Complex value) {
    rows_.push_back(row);
    columns_.push_back(column);
    parts_.push_back(value.real());
    if (banner_.value_words == 2) parts_.push_back(value.imag());
  }

  Lines lines_;
  Banner banner_;
  csr::Extent extent_;
  int64_t next_row_ = 0, next_column_ = 0;
  std::vector<int64_t> rows_, columns_;
  std::vector<double> parts_;
};

}  // namespace

StoredMatrix read_matrix_market(std::string_view text) { return Reader(text).read(); }

void write_matrix_market(const std::string& path, const StoredMatrix& matrix) {
  constexpr size_t kChunkBytes = 1 << 20;
  const csr::Pattern& pattern = *matrix.pattern;
  const bool has_two_parts = is_complex(matrix.values.dtype());
  AtomicFile file(path);
  std::string text =
      fmt::format("%%MatrixMarket matrix coordinate {} general\n{} {} {}\n", has_two_parts ? "complex" : "real",
                  pattern.extent.rows, pattern.extent.columns, pattern.entries());
  pattern.for_each_entry([&](int64_t row, int64_t entry) {
    const auto value = matrix.values.get<Complex>(entry);
    fmt::format_to(std::back_inserter(text), "{} {} {}", row + 1, pattern.column(entry) + 1, value.real());
    text += has_two_parts ? fmt::format(" {}\n", value.imag()) : "\n";
    if (text.size() >= kChunkBytes) file.write(std::exchange(text, {}));
  });
  file.write(text);
  file.commit();
}

}  // namespace burnish::data
