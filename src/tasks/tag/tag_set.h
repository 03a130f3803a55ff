#pragma once

#include <array>
#include <span>

#include "tasks/supervised/labels.h"

namespace burnish::tasks {

/// The words from `first` to before `end`.
struct Entity {
  std::string type;
  int64_t first = 0, end = 0;

  bool operator==(const Entity&) const = default;
};

/// True if the tags mark entities: all are O or have a prefix such as B-, or O stands among plain types.
bool mark_entities(const std::vector<std::string>& tags);

/// As conlleval and seqeval's default mode read them, in any scheme: an I- that continues nothing begins an entity.
std::vector<Entity> entities_in(std::span<const std::string> tags);

/// The classes for a new last layer. For entities that is O, and then B-, I- and the data's other prefixes by type.
std::vector<std::string> classes_for_tags(const LabelSet& tags);

/// A model's tags.
class TagSet {
 public:
  explicit TagSet(Classes classes);

  const Classes& classes() const { return classes_; }

  /// The types of entity, in the model's order. Empty for tags that mark none, such as parts of speech.
  const std::vector<std::string>& types() const { return types_; }

  /// A sentence's tags as classes, with entities rewritten in the model's own scheme. A tag of -100 stays so. `refuse`
  /// is called with a tag that the model lacks, and must throw.
  std::vector<int32_t> classes_of(std::vector<std::string> tags,
                                  const std::function<void(const std::string&)>& refuse) const;

 private:
  /// The first of these prefixes that the model has for the type.
  std::optional<int64_t> class_with(std::string_view prefixes, const std::string& type) const;

  Classes classes_;
  std::function<std::optional<int64_t>(const std::string&)> match_;
  std::vector<std::string> types_;
};

}  // namespace burnish::tasks
