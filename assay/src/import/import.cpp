#include "import/import.h"

#include <algorithm>

#include "support/encoding.h"
#include "support/error.h"
#include "support/files.h"
#include "support/text.h"

namespace assay {
namespace {

// Logs start with brackets and angles too, so the first character alone does not tell.
bool looks_like_xml(std::string_view text) {
  return text.starts_with("<?xml") || text.starts_with("<Site") ||
         (text.starts_with('<') && contains(text.substr(0, 4096), "<testsuite"));
}

bool looks_like_json(std::string_view text) { return take_prefix(text, "{") && trim(text).starts_with('"'); }

/// Blanks the Markdown fence around a pasted report, so that lines and columns keep their numbers.
void blank_fence(std::string& text) {
  const std::string_view content = trim(text);
  const size_t first_break = content.find('\n');
  if (!content.starts_with("```") || !content.ends_with("\n```")) return;
  const size_t start = content.data() - text.data();
  std::fill_n(&text[start + content.size() - 3], 3, ' ');
  std::fill_n(&text[start], first_break, ' ');
}

Imported read_any(std::string& text, const std::string& name, bool is_decoded) {
  blank_fence(text);
  const std::string_view start = trim(text);
  if (start.empty()) throw InputError("line 1: the file is empty. Did the test program end before it wrote it?");
  if (looks_like_xml(start)) return read_xml(text, name, is_decoded);
  if (looks_like_json(start)) return read_json(text, name);
  replace_all(text, "\u00A0", " ");  // web pages pad the markers with no-break spaces
  if (!contains(text, "\n")) std::ranges::replace(text, '\r', '\n');
  Imported result = read_gtest_log(text, name);
  if (result.targets.empty()) result = read_resultstore_page(text, name);
  if (!result.targets.empty()) return result;
  throw InputError(
      "no test results from line 1 to the end. Expected a GoogleTest log, XML or JSON, JUnit or CTest XML, assay's "
      "JSON, or the text of a ResultStore page. If the file is not in UTF-8, name its encoding with --encoding.");
}

}  // namespace

Imported import_file(const std::string& path, const std::string& name, const std::string& encoding) {
  std::string text = read_file(path);
  const bool is_decoded = decode(text, encoding);
  Imported result;
  try {
    result = read_any(text, name, is_decoded);
  } catch (const InputError& error) {
    throw InputError(path + ": " + error.what());
  }
  for (Target& target : result.targets) target.infer_times();
  for (std::string& warning : result.warnings) warning.insert(0, path + ": ");
  return result;
}

}  // namespace assay
