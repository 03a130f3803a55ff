#include "tasks/transcribe/new_alphabet.h"

#include <algorithm>
#include <set>

#include "core/errors.h"

namespace burnish::tasks {
namespace {

Alphabet::Changed alphabet_of_transcripts(const Alphabet& old, const data::Column& transcripts, bool is_spoken) {
  std::vector<bool> used(old.size());
  std::set<char32_t> added;
  const data::RowText text_at = transcripts.texts();
  for (int64_t row = 0; row < transcripts.rows(); ++row) {
    const Alphabet::Spelling spelling = old.spell(text_at(row), is_spoken);
    for (const int32_t label : spelling.labels) used[label] = true;
    added.insert(spelling.missing.begin(), spelling.missing.end());
    if (spelling.dropped.find_first_of(U"'’") != std::u32string::npos) added.insert('\'');  // it is a part of words
  }
  return old.changed(used, {added.begin(), added.end()});
}

// Along the last axis that counts the symbols in both.
Array with_shared_symbols(const Array& fresh, const Array& old, int64_t old_size,
                          const std::vector<int64_t>& old_labels) {
  const auto size = std::ssize(old_labels);
  int64_t axis = fresh.rank() - 1;
  while (axis >= 0 && (fresh.shape()[axis] != size || old.rank() != fresh.rank() || old.shape()[axis] != old_size))
    --axis;
  if (axis < 0) return {};
  const int64_t inner = element_count(fresh.shape(), axis + 1, fresh.rank());
  Array result = fresh.copy();
  for (int64_t i = 0; i < result.size(); ++i) {
    if (const int64_t label = old_labels[i / inner % size]; label >= 0)
      result.set(i, old.get<double>((i / inner / size * old_size + label) * inner + i % inner));
  }
  return result;
}

}  // namespace

std::pair<Alphabet, std::vector<std::string>> adopt_new_alphabet(Job& job, bool is_spoken) {
  if (!job.options.count_classes) reject("an alphabet has as many symbols as the transcripts use; give --classes auto");
  const Type features = job.output().type();
  const bool had_one = Alphabet::is_given(job.network);
  const Alphabet old = had_one ? Alphabet::of(job.network, features.shape.back()) : Alphabet::least();
  const auto [alphabet, old_labels] = alphabet_of_transcripts(old, *job.target(), is_spoken);

  model::Network adapted = job.network;
  std::optional<importer::Head> head;
  adapted.edit([&](importer::Editor& editor) {
    head = importer::rebuild_head(editor, alphabet.size(), job.options.seed);
    if (!head) head = importer::add_token_head(editor, features, alphabet.size(), job.options.seed);
  });
  std::vector<std::string> names{head->weight};
  if (!head->bias.empty()) names.push_back(head->bias);
  for (const std::string& name : had_one ? names : std::vector<std::string>()) {
    const std::optional<size_t> before = job.network.position_of(name);
    Array& value = adapted.parameters[*adapted.position_of(name)].value;
    value =
        before ? with_shared_symbols(value, job.network.parameters[*before].value, old.size(), old_labels) : Array();
    if (!value)
      reject("{}: its last layer is quantised or shared, so its symbols cannot be kept; use the float model",
             adapted.file().name());
  }
  job.network = std::move(adapted);
  job.network_changed();
  job.recipe.outputs = {job.network.file().prediction()};
  const int64_t added = std::ranges::count(old_labels, -1);
  note(job.options.notes,
       had_one ? fmt::format("the alphabet had {} symbols; the transcripts' has {} of those, which keep their weights, "
                             "and {} new ones",
                             old.size(), alphabet.size() - added, added)
               : fmt::format("the model gets a last layer for the transcripts' {} symbols", alphabet.size()));
  return {alphabet, names};
}

}  // namespace burnish::tasks
