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

Imported read_xml(std::string_view text, const std::string& name) {
  require_few_values(std::ranges::count(text, '<'));
  pugi::xml_document document;
  const auto parsed = document.load_buffer(text.data(), text.size(), pugi::parse_default, pugi::encoding_utf8);
  if (!parsed) {
    throw InputError(describe_place(text, parsed.offset) + ": malformed XML (" + lower_case(parsed.description()) +
                     "). If its writer crashed, import the console log instead.");
  }
  Imported result;
  for (const pugi::xml_node root : document.children()) {  // several, where reports were joined with cat
    const std::string_view tag = root.name();
    if (tag == "testsuites" || tag == "testsuite") {
      std::ranges::move(read_junit(root, name), std::back_inserter(result.targets));
    } else if (tag == "Site" && !root.child("Testing").empty()) {
      result.targets.push_back(read_ctest_site(root, name));
    } else {
      throw InputError(describe_place(text, root.offset_debug()) + ": <" + std::string(tag) +
                       "> holds no test results. Expected <testsuites>, <testsuite>, or CTest's <Site><Testing>.");
    }
  }
  return result;
}

}  // namespace assay
