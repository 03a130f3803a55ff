#include "tasks/tag/tag_set.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "feed/batch.h"

namespace burnish::tasks {
namespace {

// Begin, inside, end and single; BILOU spells the last two as last and unit.
constexpr std::string_view kPrefixes = "BIESLU";

bool is_one_of(char prefix, std::string_view prefixes) { return prefixes.find(prefix) != std::string_view::npos; }

bool has_prefix(std::string_view tag) {
  return !tag.empty() && is_one_of(tag[0], kPrefixes) && (tag.size() == 1 || (tag.size() > 2 && tag[1] == '-'));
}

char prefix_of(std::string_view tag) { return tag == "O" ? 'O' : has_prefix(tag) ? tag[0] : 'I'; }

std::string entity_type_of(const std::string& tag) {
  return has_prefix(tag) ? tag.substr(tag.size() == 1 ? 1 : 2) : tag;
}

std::string spelled_tag(char prefix, const std::string& type) {
  return type.empty() ? std::string(1, prefix) : fmt::format("{}-{}", prefix, type);
}

}  // namespace

bool mark_entities(const std::vector<std::string>& tags) {
  const auto outside = std::ranges::count(tags, "O");
  const auto prefixed = std::ranges::count_if(tags, has_prefix);
  return prefixed > 0 ? prefixed + outside == std::ssize(tags) : outside > 0 && tags.size() > 1;
}

std::vector<Entity> entities_in(std::span<const std::string> tags) {
  std::vector<Entity> entities;
  bool is_open = false;
  for (int64_t i = 0; i < std::ssize(tags); ++i) {
    const char prefix = prefix_of(tags[i]);
    if (is_open && is_one_of(prefix, "IEL") && entities.back().type == entity_type_of(tags[i])) {
      ++entities.back().end;
    } else if (prefix != 'O') {
      entities.push_back({entity_type_of(tags[i]), i, i + 1});
    }
    is_open = is_one_of(prefix, "BI");
  }
  return entities;
}

std::vector<std::string> classes_for_tags(const LabelSet& tags) {
  if (!mark_entities(tags.names)) return tags.names;
  std::set<std::string> types;
  std::string used;
  for (const std::string& tag : tags.names) {
    if (tag != "O") types.insert(entity_type_of(tag));
    if (has_prefix(tag)) used += fmt::format("BI{}", tag[0]);
  }
  std::vector<std::string> names{"O"};
  for (const std::string& type : types) {
    if (used.empty()) names.push_back(type);
    for (const char prefix : kPrefixes) {
      if (is_one_of(prefix, used)) names.push_back(spelled_tag(prefix, type));
    }
  }
  return names;
}

TagSet::TagSet(Classes classes) : classes_(std::move(classes)), match_(classes_.matcher()) {
  if (!mark_entities(classes_.names)) return;
  for (const std::string& name : classes_.names) {
    if (name != "O" && std::ranges::count(types_, entity_type_of(name)) == 0) types_.push_back(entity_type_of(name));
  }
}

std::optional<int64_t> TagSet::class_with(std::string_view prefixes, const std::string& type) const {
  for (const char prefix : prefixes) {
    if (const auto found = match_(spelled_tag(prefix, type))) return found;
  }
  // A type that is a number would be taken for an index.
  const auto found = match_(type);
  return found && !has_prefix(classes_.names[*found]) && classes_.names[*found] != "O" ? found : std::nullopt;
}

std::vector<int32_t> TagSet::classes_of(std::vector<std::string> tags,
                                        const std::function<void(const std::string&)>& refuse) const {
  std::vector<std::optional<int64_t>> found;
  std::vector<std::string> names;
  for (std::string& tag : tags) {
    tag = canonical_label(tag);
    const bool is_ignored = tag == std::to_string(feed::kIgnoredLabel);
    found.push_back(is_ignored ? feed::kIgnoredLabel : match_(tag));
    if (!types_.empty())
      names.push_back(is_ignored || tag.empty() ? "O" : found.back() ? classes_.names[*found.back()] : tag);
  }
  for (const auto& [type, first, end] : entities_in(names)) {
    for (int64_t i = first; i < end; ++i)
      found[i] = class_with(end - first == 1 ? "SUBI" : i == first ? "BI" : i + 1 == end ? "ELI" : "I", type);
  }
  std::vector<int32_t> classes;
  for (size_t i = 0; i < tags.size(); ++i) {
    if (!found[i]) refuse(tags[i]);
    classes.push_back(static_cast<int32_t>(found[i].value_or(0)));
  }
  return classes;
}

}  // namespace burnish::tasks
