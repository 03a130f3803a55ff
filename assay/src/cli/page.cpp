#include "cli/page.h"

#include "history/trends.h"
#include "report/json_report.h"

namespace assay {

std::string_view empty_page() {
  static constexpr char page[] =
#include "page.inc"
      ;
  return {page, sizeof page - 1};
}

void write_page(const Report& report, History* history, int64_t run, const Sink& sink) {
  const auto embed = [&](const std::string& attributes, const auto& write) {
    sink("<script type=\"application/json\" " + attributes + ">");
    write();
    sink("</script>\n");
  };
  const std::string_view page = empty_page();
  const size_t end = page.rfind("</body>");
  sink(page.substr(0, end));
  embed("id=\"run-" + std::to_string(run) + "\" data-current", [&] { write_json(report, sink); });
  if (history != nullptr) {
    std::vector<std::string> targets;
    targets.reserve(report.targets.size());
    for (const Target& target : report.targets) targets.push_back(target.name);
    embed("id=\"history\"", [&] { write_trends_json(find_trends(*history, targets), sink); });
    if (const auto before = history->run_before(run)) {
      embed("id=\"run-" + std::to_string(*before) + "\"",
            [&] { write_json(*history->load(*before, History::Detail::VerdictsOnly), sink); });
    }
  }
  sink(page.substr(end));
}

}  // namespace assay
