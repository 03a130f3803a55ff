#include "run/report/html.h"

#include <fmt/format.h>

namespace burnish::run {
namespace {

constexpr std::string_view kStyle = R"(
:root { color-scheme: light dark; --paper: #fff; --ink: #1c2128; --soft: #59636e; --rule: #dde1e6;
  --first: #1f66c1; --second: #c2510c }
@media (prefers-color-scheme: dark) {
  :root { --paper: #14171c; --ink: #e4e8ee; --soft: #9aa4b1; --rule: #30363f; --first: #6cb0ff; --second: #ffa05c }
}
body { margin: 2rem auto; padding: 0 1rem; max-width: 68rem; font: 15px/1.45 system-ui, sans-serif;
  background: var(--paper); color: var(--ink) }
h1 { font-size: 1.4rem; overflow-wrap: anywhere }
h2 { font-size: 1.1rem; margin: 2.2rem 0 .8rem; padding-bottom: .3rem; border-bottom: 1px solid var(--rule) }
.remark, .figures span, th, summary { color: var(--soft) }
.remark { overflow-wrap: anywhere }
summary { cursor: pointer; margin: .6rem 0 }
.figures, .beside { display: flex; flex-wrap: wrap; gap: 1rem 3rem; align-items: flex-start }
.above { display: grid; gap: 1.5rem }
.figures span, .figures b { display: block }
.figures b { font-size: 1.7rem; font-weight: 600 }
.charts { display: grid; gap: 1.5rem; grid-template-columns: repeat(auto-fill, minmax(min(20rem, 100%), 1fr)) }
figure { margin: 0 }
figcaption b { margin-right: .4rem }
figcaption span { font-size: .8rem; margin-right: .5rem; white-space: nowrap }
svg { max-width: 100%; height: auto }
svg text { fill: var(--soft); font-size: 11px }
.training { color: var(--first) }
.validation { color: var(--second) }
.grid { stroke: var(--rule); fill: none }
polyline { fill: none; stroke: currentColor; stroke-width: 1.5; stroke-linejoin: round }
circle, rect { fill: currentColor }
svg text.count { fill: var(--ink); font-size: 12px; pointer-events: none }
svg text.count.strong { fill: var(--paper) }
.scroll { overflow-x: auto; max-width: 100% }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th { font-weight: 500 }
th, td { padding: .25rem 1.2rem .25rem 0; text-align: left; border-bottom: 1px solid var(--rule) }
.r { text-align: right; white-space: nowrap }
article { padding: .8rem 0; border-bottom: 1px solid var(--rule) }
h3 { font-size: 1rem; margin: 0 0 .4rem; overflow-wrap: anywhere }
.pictures { display: flex; flex-wrap: wrap; gap: .6rem }
.pictures img { display: block; min-width: 10rem; max-width: 100%; image-rendering: pixelated }
.pictures figcaption, dt { color: var(--soft) }
dl { display: grid; grid-template-columns: auto 1fr; gap: .1rem 1rem; margin: .3rem 0 0 }
dd { margin: 0; white-space: pre-wrap; overflow-wrap: anywhere }
.bar { display: inline-block; height: .6rem; min-width: 1px; background: var(--first) }
)";

}  // namespace

std::string escaped(std::string_view text) {
  std::string html;
  for (const char letter : text) {
    const bool is_special = letter == '&' || letter == '<' || letter == '>' || letter == '"';
    html += is_special ? fmt::format("&#{};", int{letter}) : std::string(1, letter);
  }
  return html;
}

std::string table(const Rows& rows, std::string_view alignments) {
  std::string html = "<div class=scroll><table>";
  for (const auto& row : rows) {
    if (row.empty()) continue;
    html += "<tr>";
    for (size_t i = 0; i < row.size(); ++i) {
      html += fmt::format("<{0}{1}>{2}</{0}>", &row == rows.data() ? "th" : "td",
                          alignments[i] == 'r' ? " class=r" : "", row[i]);
    }
    html += "</tr>\n";
  }
  return html + "</table></div>";
}

std::string section(std::string_view heading, std::string_view content) {
  return fmt::format("<section><h2>{}</h2>\n{}</section>\n", heading, content);
}

std::string page(std::string_view title, std::string_view content) {
  return fmt::format(
      "<!doctype html>\n<html lang=en><head><meta charset=utf-8>"
      "<meta name=viewport content=\"width=device-width, initial-scale=1\">"
      "<title>{0}</title><style>{1}</style></head>\n<body><h1>{0}</h1>\n{2}</body></html>\n",
      escaped(title), kStyle, content);
}

}  // namespace burnish::run
