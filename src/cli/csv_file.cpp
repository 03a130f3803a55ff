#include "cli/csv_file.h"

#include <strings.h>

#include <filesystem>

namespace burnish::cli {
namespace {

bool looks_like_a_formula(const std::string& text) {
  const bool is_signed_number = text.size() > 1 && (text[0] == '-' || text[0] == '+') &&
                                text.find_first_not_of("0123456789.", 1) == std::string::npos;
  const size_t first = text.find_first_not_of(' ');
  return !is_signed_number && first != std::string::npos &&
         std::string_view("=+-@\t\r").find(text[first]) != std::string_view::npos;
}

}  // namespace

bool names_csv(const std::string& path) {
  return strcasecmp(std::filesystem::path(path).extension().c_str(), ".csv") == 0;
}

// A semicolon or a tab parts cells in some countries' spreadsheets, so those are quoted too.
void CsvFile::add_text(std::string text) {
  if (looks_like_a_formula(text)) text.insert(0, "'");
  if (!text.empty() && text.find_first_of(",;\t\"\r\n") == std::string::npos) return add_number(text);
  pending_ += '"';
  for (const char letter : text) pending_.append(letter == '"' ? 2 : 1, letter);
  pending_ += "\",";
}

void CsvFile::add_number(std::string_view digits) { pending_.append(digits).push_back(','); }

void CsvFile::end_row() {
  constexpr size_t kPieceBytes = size_t{1} << 16;
  if (pending_.ends_with(',')) pending_.pop_back();
  pending_ += '\n';
  if (pending_.size() < kPieceBytes) return;
  file_.write(pending_);
  pending_.clear();
}

void CsvFile::commit() {
  file_.write(pending_);
  file_.commit();
}

}  // namespace burnish::cli
