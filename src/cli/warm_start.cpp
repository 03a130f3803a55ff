#include "cli/warm_start.h"

#include <fmt/format.h>

#include "burnish/checkpoint.h"
#include "cli/text.h"

namespace burnish::cli {
namespace {

void print_names(std::string_view heading, const std::vector<std::string>& names) {
  if (!names.empty()) fmt::print(stderr, "  {} ({}): {}\n", heading, names.size(), first_few(names, 8));
}

}  // namespace

void warm_start(Model& model, const options::Training& training, const Strategy& strategy) {
  if (training.init_from.empty()) return;
  AssignmentMap entries;
  for (const std::string& text : training.map) entries.push_back(Assignment::parse(text));
  const WarmStart report = init_from_checkpoint(model, training.init_from, entries, strategy);
  for (const std::string& warning : report.warnings) print_note("warning: " + warning);
  std::vector<std::string> loaded;
  loaded.reserve(report.loaded.size());
  for (const auto& [from, to] : report.loaded) loaded.push_back(from == to ? to : fmt::format("{} from {}", to, from));
  fmt::print(stderr, "warm start from {}\n", report.source);
  print_names("loaded", loaded);
  print_names("not loaded", report.not_loaded);
  print_names("unused in the checkpoint", report.unused);
}

}  // namespace burnish::cli
