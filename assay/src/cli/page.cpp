#include "cli/page.h"

#include <map>
#include <unordered_set>

#include "history/trends.h"
#include "report/json_report.h"

namespace assay {
namespace {

/// A page is passed around, so of the history it takes only what concerns its own cases.
class CaseNames {
 public:
  explicit CaseNames(const Report& report) {
    for (const Target& target : report.targets) {
      std::unordered_set<std::string_view>& names = by_target_[target.name];
      for (const Case& test : target.cases) names.insert(test.name);
    }
  }

  std::vector<std::string> targets() const {
    std::vector<std::string> names;
    names.reserve(by_target_.size());
    for (const auto& [name, cases] : by_target_) names.emplace_back(name);
    return names;
  }

  bool has(const std::string& target, const std::string& name) const {
    const auto found = by_target_.find(target);
    return found != by_target_.end() && found->second.contains(name);
  }

  void remove_others(Report& other) const {
    std::erase_if(other.targets, [&](const Target& target) { return !by_target_.contains(target.name); });
    for (Target& target : other.targets) {
      std::erase_if(target.cases, [&](const Case& test) { return !has(target.name, test.name); });
    }
  }

 private:
  std::map<std::string_view, std::unordered_set<std::string_view>> by_target_;
};

Trends own_trends(History& history, const CaseNames& names, const std::set<int64_t>& related, int64_t run) {
  Trends trends = find_trends(history, names.targets());
  std::erase_if(trends.runs, [&](const RunSummary& other) { return other.id != run && !related.contains(other.id); });
  for (RunSummary& other : trends.runs) {
    if (other.id != run) other.title.clear();
  }
  for (auto* list : {&trends.failing, &trends.flaky, &trends.slower}) {
    std::erase_if(*list, [&](const Trend& trend) { return !names.has(trend.target, trend.name); });
  }
  return trends;
}

}  // namespace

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
    const CaseNames names(report);
    const std::set<int64_t> related = history->runs_like(run);
    embed("id=\"history\"", [&] { write_trends_json(own_trends(*history, names, related, run), sink); });
    const auto own = related.find(run);
    // Another process may have pruned it.
    if (auto before = own == related.begin() || own == related.end()
                          ? std::nullopt
                          : history->load(*std::prev(own), History::Detail::VerdictsOnly)) {
      names.remove_others(*before);
      embed("id=\"run-" + std::to_string(*std::prev(own)) + "\"", [&] { write_json(*before, sink); });
    }
  }
  sink(page.substr(end));
}

}  // namespace assay
