#pragma once

#include <pugixml.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "results/results.h"

namespace assay {

/// `root` is a testsuites or a testsuite element.
std::vector<Target> read_junit(pugi::xml_node root, const std::string& name);

/// `site` is the root of CTest's Test.xml.
Target read_ctest_site(pugi::xml_node site, const std::string& name);

/// The status of a CTest test that did not pass, from CTest's words for why.
Status ctest_status(std::string_view reason, bool was_run);

/// "file:line" from the attributes `file_key` and "line". Empty if either is missing.
std::string location_in(pugi::xml_node element, const char* file_key);

/// All text directly inside the element, which may come as several plain and CDATA pieces.
std::string text_of(pugi::xml_node element);

}  // namespace assay
