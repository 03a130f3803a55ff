#pragma once

#include <string>
#include <string_view>

#include "burnish/detail/text.h"

// The pieces of a report's page. Arguments are HTML, except for those of `escaped` and a page's title.
namespace burnish::run {

using detail::count_text;
using detail::percent_text;
using detail::Rows;

std::string escaped(std::string_view text);

/// The first row is the header, and may be empty. A column is right-aligned if its letter in `alignments` is 'r'.
std::string table(const Rows& rows, std::string_view alignments);

std::string section(std::string_view heading, std::string_view content);
std::string page(std::string_view title, std::string_view content);

}  // namespace burnish::run
