#include "train/inputs.h"

#include <algorithm>
#include <map>

#include "core/errors.h"
#include "data/text_columns.h"
#include "data/tokenizer/tokenizer.h"

namespace burnish::train {
namespace {

using data::Column;
using importer::ModelFile;
using importer::Port;

// For text and pictures, which are not held whole.
constexpr int64_t kDefaultPiece = 32;

void require_same_rows(const Column& a, const Column& b, const std::string& source) {
  if (a.rows() != b.rows()) {
    reject("{}: '{}' has {} rows but '{}' has {}; every array needs one row per sample", source, a.name, a.rows(),
           b.name, b.rows());
  }
}

data::TextFeed text_feed_for(const ModelFile& file, const data::Table& table, const Column* target, bool texts_apart,
                             const Notes& notes) {
  const Port& ids = *token_port(file);
  const auto columns = data::find_text_columns(table, target, texts_apart);
  if (columns.empty()) {
    reject("{}: it has neither text nor an array named '{}'; it holds {}", table.source, ids.name, table.contents());
  }
  const auto is_mask = [&](const Port& port) { return role_of(port, file) == TokenRole::Mask; };
  const data::TextLayout layout{ids.shape ? std::max<int64_t>(ids.shape->back(), 0) : 0,
                                std::ranges::any_of(file.inputs(), is_mask), texts_apart};
  data::TextFeed text(table, columns, layout);
  note(notes, fmt::format("{}: {}", table.source, text.describe()));
  return text;
}

InputFeed stored_feed_for(const Port& port, const Network& network, const data::Table& table, const Column* target,
                          const Notes& notes) {
  Column column = column_for(port, *network.file, table, target, notes);
  if (data::has_image_options(table.options)) column = data::as_pictures(column).value_or(column);
  if (column.picture) return {column, image_feed_for(port, column, table.options, network.target.threads, notes)};
  const data::Feed feed = feed_for(port, column, true);
  if (feed.column().is_image) {
    note(notes, column.place + ": 8-bit pixels are scaled to 0..1");
  } else if (column.type.dtype == DType::UInt8 && is_float(port.dtype)) {
    note(notes, fmt::format("{}: uint8 is converted to {} and not rescaled", column.place, port.dtype));
  }
  return feed;
}

// Finds the tokens among inputs that come as arrays.
void find_stored_tokens(InputBatch& batch, const ModelFile& file, const data::Table& table) {
  const Port* ids = token_port(file);
  if (ids == nullptr) return;
  const size_t position = ids - file.inputs().data();
  const auto* feed = std::get_if<data::Feed>(&batch.feeds[position].source);
  if (feed != nullptr && feed->type().rank() == 2) batch.ids_input = position;
  const Column* mask = table.find("attention_mask");
  for (size_t i = 0; i < batch.feeds.size(); ++i) {
    const Port& port = file.inputs()[i];
    if (role_of(port, file) == TokenRole::Mask && table.find(port.name) != nullptr) mask = table.find(port.name);
    if (!std::holds_alternative<TokenInput>(batch.feeds[i].source)) continue;
    if (!batch.ids_input) reject("{}: '{}' needs a row of tokens for each sample", table.source, ids->name);
    batch.feeds[i].origin = {port.name, feed->column().place, {DType::Int64, {feed->column().rows()}}};
  }
  if (batch.ids_input && mask != nullptr && mask->unreadable.empty() && mask->type.shape == feed->type().shape) {
    batch.given_mask.emplace(*mask, Type{DType::Float32, mask->type.shape});
  }
}

// One line for the inputs that the user did not ask for. With text, a mask and types go without saying.
void note_made_inputs(const ModelFile& file, const data::Table& table, bool has_text, const Notes& notes) {
  std::string made;
  int64_t caches = 0;
  for (const Port& port : file.inputs()) {
    const TokenRole role = is_made_from_tokens(port, file, table) ? role_of(port, file) : TokenRole::None;
    if (role == TokenRole::Cache) ++caches;
    if (role == TokenRole::Mask && !has_text) made += fmt::format(", '{}' as ones", port.name);
    if (role == TokenRole::Types && !has_text) made += fmt::format(", '{}' as zeros", port.name);
    if (role == TokenRole::Positions) made += fmt::format(", '{}' as each token's position", port.name);
    if (role == TokenRole::CacheSwitch) made += fmt::format(", '{}' as false", port.name);
  }
  if (caches > 0) made += fmt::format(", {} key/value cache{} as empty", caches, caches == 1 ? "" : "s");
  if (!made.empty()) note(notes, "inputs that the data lacks are fed: " + made.substr(2));
}

// Otherwise an option would be ignored with no sign of it.
void require_options_used(const InputBatch& batch, const data::Table& table) {
  const DatasetOptions& options = table.options;
  if (data::has_image_options(options) && (batch.text || !batch.decodes())) {
    reject("{}: the image options need a folder of images, or a uint8 array of them; leave them out", table.source);
  }
  if (!batch.text && (options.max_length != 0 || !options.text_columns.empty())) {
    reject("{}: the text options need text, and a model that takes token ids; leave them out", table.source);
  }
}

InputBatch batch_for(const Network& network, const data::Table& table, const Column* target, const Notes& notes,
                     bool texts_apart) {
  const ModelFile& file = *network.file;
  file.require_supported();
  for (const std::string& decided : table.notes) note(notes, decided);
  InputBatch batch;
  if (needs_tokenizing(file, table)) batch.text = text_feed_for(file, table, target, texts_apart, notes);
  for (const Port& port : file.inputs()) {
    if (is_made_from_tokens(port, file, table)) {
      const int64_t first_position = batch.text ? batch.text->tokenizer().first_position() : 0;
      batch.feeds.emplace_back(batch.text ? batch.text->origin() : Column(),
                               TokenInput(port, role_of(port, file), first_position));
    } else if (batch.text && batch.text->gives_pairs()) {
      reject("{}: pairs of texts cannot go to a model that also takes '{}'", table.source, port.name);
    } else {
      batch.feeds.push_back(stored_feed_for(port, network, table, target, notes));
    }
  }
  if (!batch.text) find_stored_tokens(batch, file, table);
  require_options_used(batch, table);
  note_made_inputs(file, table, batch.text.has_value(), notes);
  return batch;
}

}  // namespace

Inputs::Inputs(const Network& network, const data::Table& table, const Column* target, const Notes& notes,
               bool texts_apart)
    : source_(table.source),
      queue_(batch_for(network, table, target, notes, texts_apart)),
      fixed_batch_(network.fixed_batch()),
      fit_whole_(!queue_.current().decodes()) {
  const std::vector<Port>& ports = network.file->inputs();
  for (size_t i = 0; i < ports.size(); ++i) {
    const auto* feed = std::get_if<data::Feed>(&feeds()[i].source);
    fit_whole_ = fit_whole_ && (feed == nullptr || fits(ports[i], feed->type().shape, false));
  }
  require_named_rows_to_agree(ports);
}

// Left to the graph, an array of one row could broadcast against the others.
void Inputs::require_named_rows_to_agree(const std::vector<Port>& ports) const {
  std::map<std::string, const Column*> first_with_name;
  for (size_t i = 0; i < ports.size(); ++i) {
    if (ports[i].axis_names.empty() || ports[i].axis_names[0].empty()) continue;
    const Column& column = feeds()[i].column();
    require_same_rows(*first_with_name.emplace(ports[i].axis_names[0], &column).first->second, column, source_);
  }
}

int64_t Inputs::rows() const {
  if (feeds().empty()) reject("{}: the model has no inputs, so there is nothing to cut into batches", source_);
  const Column& first = feeds()[0].column();
  for (const InputFeed& feed : feeds()) {
    const Column& column = feed.column();
    if (column.type.rank() == 0) reject("{}: it is a scalar; to go in batches it needs a row per sample", column.place);
    require_same_rows(first, column, source_);
  }
  if (first.rows() == 0) reject("{}: it has no rows; give at least one sample", first.place);
  return first.rows();
}

int64_t Inputs::piece_for(int64_t wanted) const {
  if (wanted < 0) reject("the batch size must be positive, not {}", wanted);
  if (wanted == 0) wanted = queue_.current().decodes() && fixed_batch_ == 0 ? kDefaultPiece : rows();
  const int64_t piece = std::min(wanted, rows());
  return fixed_batch_ > 0 ? std::min(fixed_batch_, piece) : piece;
}

bool Inputs::go_whole(int64_t wanted) const { return wanted == 0 && fit_whole_; }

Arrays Inputs::whole() const {
  InputBatch batch = queue_.current();
  batch.decodes() ? batch.fill(all_axes(rows()), {}) : batch.fill_whole();
  return batch.arrays;
}

void Inputs::gather(std::span<const int64_t> rows, Arrays& batch, const std::optional<Augmentation>& augmentation) {
  batch = queue_.get(rows, are_augmented() ? augmentation : std::nullopt).arrays;
}

void Inputs::expect(std::span<const int64_t> rows, const std::optional<Augmentation>& augmentation) {
  if (!rows.empty()) queue_.expect(rows, are_augmented() ? augmentation : std::nullopt);
}

bool Inputs::are_augmented() const {
  return std::ranges::any_of(feeds(), [](const InputFeed& feed) {
    const auto* images = std::get_if<data::ImageFeed>(&feed.source);
    return images != nullptr && images->augments();
  });
}

bool Inputs::are_pairs() const { return queue_.current().text && queue_.current().text->gives_pairs(); }
bool Inputs::takes_tokens() const { return queue_.current().text || queue_.current().ids_input; }

}  // namespace burnish::train
