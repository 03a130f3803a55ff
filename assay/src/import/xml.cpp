#include <algorithm>
#include <iterator>

#include "import/limits.h"
#include "import/readers.h"
#include "import/xml_readers.h"
#include "support/error.h"
#include "support/text.h"

namespace assay {

std::string text_of(pugi::xml_node element) {
  std::string text;
  for (const pugi::xml_node child : element.children()) text += child.value();
  return text;
}

std::string location_in(pugi::xml_node element, const char* file_key) {
  const std::string file = element.attribute(file_key).value();
  const auto line = parse_integer(element.attribute("line").value());
  return file.empty() || !line ? "" : file + ":" + std::to_string(*line);
}

Imported read_xml(std::string_view text, const std::string& name, bool is_decoded) {
  require_few_values(std::ranges::count(text, '<'));
  pugi::xml_document document;
  // Some writers copy a test's NUL bytes. pugixml would end the document, or the text, at the first.
  std::string buffer(text);
  using namespace std::string_view_literals;
  for (const std::string_view nul : {"\0"sv, "&#0;"sv, "&#x0;"sv, "&#x00;"sv}) replace_all(buffer, nul, "\\x00");
  const auto parsed = document.load_buffer(buffer.data(), buffer.size(), pugi::parse_default,
                                           is_decoded ? pugi::encoding_utf8 : pugi::encoding_auto);
  if (!parsed) {
    throw InputError(
        describe_place(buffer, parsed.offset) + ": malformed XML (" + lower_case(parsed.description()) +
        "). If its writer crashed, import the console log instead. If it is not in UTF-8, give --encoding.");
  }
  Imported result;
  for (const pugi::xml_node root : document.children()) {  // several, where reports were joined with cat
    const std::string_view tag = root.name();
    if (tag == "testsuites" || tag == "testsuite") {
      std::ranges::move(read_junit(root, name), std::back_inserter(result.targets));
    } else if (tag == "Site" && !root.child("Testing").empty()) {
      result.targets.push_back(read_ctest_site(root, name));
    } else {
      throw InputError(describe_place(buffer, root.offset_debug()) + ": <" + std::string(tag) +
                       "> holds no test results. Expected <testsuites>, <testsuite>, or CTest's <Site><Testing>.");
    }
  }
  return result;
}

}  // namespace assay
