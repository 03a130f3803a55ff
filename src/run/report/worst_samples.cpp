#include <fmt/format.h>

#include "run/report/html.h"
#include "run/report/tables.h"

namespace burnish::run {
namespace {

std::string in_base64(std::string_view bytes) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (size_t first = 0; first < bytes.size(); first += 3) {
    const std::string_view group = bytes.substr(first, 3);
    uint32_t bits = 0;
    for (size_t i = 0; i < group.size(); ++i) bits |= uint32_t{static_cast<uint8_t>(group[i])} << (16 - 8 * i);
    for (size_t i = 0; i < 4; ++i) text += i <= group.size() ? kDigits[bits >> (18 - 6 * i) & 63] : '=';
  }
  return text;
}

std::string exhibit_html(const tasks::Exhibit& exhibit) {
  const auto shown = [](std::string_view text) { return escaped(detail::printable(text)); };
  std::string texts, figures;
  for (const auto& [caption, text] : exhibit.texts())
    texts += fmt::format("<dt>{}</dt><dd>{}</dd>", shown(caption), shown(text));
  for (const auto& [caption, png] : exhibit.figures()) {
    figures +=
        fmt::format(R"(<figure><img alt="{0}" src="data:image/png;base64,{1}"><figcaption>{0}</figcaption></figure>)",
                    shown(caption), in_base64(png));
  }
  return fmt::format("<article><h3>{}</h3><div class=pictures>{}</div><dl>{}</dl></article>\n", shown(exhibit.title()),
                     figures, texts);
}

}  // namespace

std::string gallery_section(const tasks::Gallery& gallery) {
  if (gallery.entries().empty()) return "";
  std::string html =
      "<p class=remark>" + escaped(gallery.remark.empty() ? "The worst first." : gallery.remark) + "</p>";
  for (const tasks::Gallery::Entry& entry : gallery.entries()) html += exhibit_html(entry.exhibit);
  return section("The worst samples", html);
}

}  // namespace burnish::run
