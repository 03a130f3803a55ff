#include "feed/inputs.h"

#include <algorithm>
#include <map>
#include <utility>

#include "core/errors.h"
#include "feed/audio_inputs.h"
#include "feed/image_inputs.h"
#include "feed/matching.h"
#include "feed/stored_tokens.h"
#include "model/ports.h"

namespace burnish::feed {
namespace {

class InputMatcher {
 public:
  InputMatcher(const data::Table& table, const Request& request, InputRecipe& recipe)
      : table_(table), request_(request), file_(*request.file), recipe_(recipe) {
    loader_.table = table;
    loader_.input_count = file_.inputs().size();
    loader_.most_samples = request.fixed_batch;
  }

  LoadedInputs match() && {
    read_sequences();
    for (size_t i = 0; i < file_.inputs().size(); ++i) {
      const importer::Port& port = file_.inputs()[i];
      const TokenRole role = role_of(port, file_);
      const bool is_made =
          sequences_ || (role != TokenRole::Ids && names_token_ids(file_) && table_.find(port.name) == nullptr);
      role != TokenRole::None&& is_made ? tokens_.add(i, port, role) : add_column(i);
    }
    require_options_used();
    settle_size();
    const bool has_tokens =
        sequences_ ? add_sequences() : add_stored_tokens(loader_, tokens_, arrays_, request_, recipe_);
    if (!sequences_ && fits_whole_) add_whole();
    note_made_inputs();
    return {std::move(loader_), sequences_, has_tokens ? std::optional(tokens_) : std::nullopt};
  }

 private:
  struct Source {
    std::string name, place, axis_name;
    int64_t rows;
  };

  void read_sequences() {
    const importer::Port* ids = token_port(file_);
    const int64_t length = tokens_.length = fixed_length(file_);
    if (reads_text(request_, table_, recipe_)) {
      open_tokenizer(recipe_.text, table_, request_.model_path_for(table_));
      sequences_ =
          request_.read_text({table_, request_.targets, *recipe_.text, length, request_.threads, request_.notes});
      if (const std::vector<std::string>& names = recipe_.text->columns;
          names.size() == 2 && sequences_->per_sample() == 1) {
        const data::Column* first = table_.find(names[0]);
        if (first != nullptr && first->as<data::Text>() != nullptr) loader_.query_of = first->texts();
      }
      const data::TokenizerSettings& settings = recipe_.text->settings;
      recipe_.padding_id = settings.padding_id;
      tokens_.first_position = settings.first_position;
      tokens_.most_length = recipe_.text->max_length;
      if (length > 0 && !recipe_.padding) recipe_.padding = settings.pads_left ? Padding::Left : Padding::Right;
    } else if (const data::Column* lists = ids != nullptr ? table_.find(ids->name) : nullptr;
               lists != nullptr && lists->as<data::Ragged>() != nullptr) {
      const bool has_labels = !request_.targets.empty() && request_.targets[0]->as<data::Ragged>() != nullptr &&
                              request_.targets[0]->as<data::Ragged>()->item == data::Ragged::Item::Number;
      const TokenLimits limits = token_limits(request_, table_, recipe_);
      tokens_.first_position = limits.first_position;
      tokens_.most_length = length > 0 ? length : limits.positions;
      sequences_ = read_token_lists(table_, *lists, has_labels ? request_.targets[0] : nullptr, tokens_.most_length);
    }
    if (sequences_) sources_.push_back({"the text", table_.source, "", sequences_->samples()});
  }

  void add_column(size_t position) {
    const importer::Port& port = file_.inputs()[position];
    if (sequences_ && sequences_->per_sample() > 1)
      reject("{}: pairs of texts cannot go to a model that also takes '{}'", table_.source, port.name);
    const data::Column column = column_for(port, file_, table_, request_.targets, recipe_, request_.notes);
    if (const auto images = images_for(port, column, table_, recipe_)) {
      add_image_input(loader_, position, column, *images, request_, recipe_);
      sources_.push_back({column.name, column.place, "", images->rows});
      has_images_ = true;
      fits_whole_ = false;
    } else if (port.dtype == DType::String) {
      add_strings(position, column);
    } else {
      add_array(position, column);
    }
  }

  // For a model that takes a string for each sample, as scikit-learn's encoders and vectorizers do.
  void add_strings(size_t position, const data::Column& column) {
    const importer::Port& port = file_.inputs()[position];
    const Shape one(port.shape ? port.shape->size() : 1, 1);
    if (one.empty() || !model::fits(port, one, 0))
      reject(
          "{}: a column gives one string for each sample, but the model's input '{}' is {}; call Model::run with a "
          "tensor of strings",
          column.place, port.name, model::declared_type(port));
    sources_.push_back({column.name, column.place, "", column.rows()});
    fits_whole_ = false;
    loader_.collators.emplace_back([position, one, at = column.texts()](Batch& batch, const auto&) {
      std::vector<std::string> texts(batch.samples.size());
      std::ranges::transform(batch.samples, texts.begin(), at);
      Shape shape = one;
      shape[0] = std::ssize(texts);
      batch.inputs[position] = Array::of_strings(texts).reshaped(shape);
    });
  }

  void add_array(size_t position, const data::Column& column) {
    const importer::Port& port = file_.inputs()[position];
    const int64_t declared_axis = model::sample_axis(port, file_);
    const DenseFeed feed = arrays_.emplace(position, feed_for(port, column, declared_axis)).first->second;
    const Shape& shape = feed.type().shape;
    const int64_t axis = shape.empty() ? model::kShared : declared_axis;
    fits_whole_ = fits_whole_ && model::fits(port, shape);
    note_scaling(column, port);
    if (axis == model::kShared) {
      loader_.collators.emplace_back(
          [position, whole = feed.whole()](Batch& batch, const auto&) { batch.inputs[position] = whole; });
      return;
    }
    sources_.push_back({column.name, column.place,
                        std::cmp_less(axis, port.axis_names.size()) ? port.axis_names[axis] : "", shape[axis]});
    if (axis == 0) {
      if (column.as<data::Dense>() != nullptr) loader_.numbers.push_back(column);
      loader_.streams = loader_.streams || feed.streams();
      loader_.collators.emplace_back([position, feed](Batch& batch, const auto&) {
        batch.inputs[position] = feed.gather(batch.samples, batch.scratch);
      });
      return;
    }
    Axes order = all_axes(std::ssize(shape));
    std::rotate(order.begin(), order.begin() + axis, order.begin() + axis + 1);
    const Array samples_first = feed.whole().transposed(order);
    loader_.numbers.push_back(data::Column::of(column.name, column.place, samples_first));
    loader_.collators.emplace_back([position, rows = DenseFeed(data::Dense::of(samples_first), samples_first.type()),
                                    back = inverse_permutation(order)](Batch& batch, const auto&) {
      batch.inputs[position] = rows.gather(batch.samples, batch.scratch).transposed(back);
    });
  }

  void note_scaling(const data::Column& column, const importer::Port& port) const {
    const auto* numbers = column.as<data::Dense>();
    if (numbers == nullptr || numbers->type.dtype != DType::UInt8 || !is_float(port.dtype)) return;
    note(request_.notes, numbers->holds_pixels
                             ? column.place + ": 8-bit pixels are scaled to 0..1"
                             : fmt::format("{}: uint8 is converted to {} and not rescaled", column.place, port.dtype));
  }

  // Otherwise an option would be ignored with no sign of it.
  void require_options_used() const {
    const DatasetOptions& options = table_.options;
    if (data::has_image_options(options) && !has_images_)
      reject("{}: the image options need a folder of images, or a uint8 array of them; leave them out", table_.source);
    if (options.sample_rate != 0 || !options.language.empty())
      reject("{}: the sound options need recordings; leave them out", table_.source);
    if ((options.max_length != 0 || !options.text_columns.empty()) && !reads_text(request_, table_, recipe_))
      reject("{}: the text options need text, and a model that takes token ids; leave them out", table_.source);
  }

  // Arrays with unequal rows may still go in whole, unless the file says that they have the same.
  void settle_size() {
    loader_.samples =
        table_.source + ": the model has no input with an axis for samples, so nothing can be cut into batches";
    if (sources_.empty()) return;
    const Source& first = sources_[0];
    loader_.samples = first.rows;
    if (first.rows == 0) loader_.samples = first.place + ": it has no rows; give at least one sample";
    for (const Source& source : sources_) {
      const auto differs = [&](const Source& other) {
        return fmt::format("{}: '{}' has {} rows but '{}' has {}; every array needs one row per sample", table_.source,
                           other.name, other.rows, source.name, source.rows);
      };
      const Source& namesake = *std::ranges::find(sources_, source.axis_name, &Source::axis_name);
      if (!source.axis_name.empty() && namesake.rows != source.rows) reject("{}", differs(namesake));
      if (source.rows != first.rows) loader_.samples = differs(first);
    }
  }

  bool add_sequences() {
    tokens_.padding_id = recipe_.padding_id.value_or(0);
    if (!recipe_.padding && tokens_.length == 0 && request_.choose_padding) {
      Batch others;
      loader_.collate(std::vector<int64_t>(std::max<int64_t>(request_.fixed_batch, 1), loader_.size() - 1), {}, others);
      recipe_.padding = request_.choose_padding(tokens_, sequences_->at(0), std::move(others));
      if (recipe_.padding != Padding::Right) {
        note(request_.notes,
             recipe_.padding == Padding::Left
                 ? "padding on the right would change the model's results, so texts are padded on the left"
                 : "padding would change the model's results, so a batch holds texts of one length");
      }
    }
    tokens_.padding = recipe_.padding.value_or(Padding::Right);
    loader_.may_pad = tokens_.padding != Padding::None;
    if (tokens_.length == 0) loader_.length_of = std::bind_front(&Sequences::length_of, *sequences_);
    loader_.streams = true;
    const auto ids_input = static_cast<size_t>(token_port(file_) - file_.inputs().data());
    loader_.collators.emplace_back([tokens = tokens_, all = *sequences_, ids_input](Batch& batch, const auto&) {
      std::vector<Sequence> sequences;
      for (const int64_t sample : batch.samples) {
        for (int64_t i = 0; i < all.per_sample(); ++i) sequences.push_back(all.at(sample * all.per_sample() + i));
      }
      tokens.collate(sequences, batch);
      // A model with a fixed length is padded whatever that does to it.
      if (tokens.length == 0) batch.padded.push_back({ids_input, batch.tokens.real});
    });
    return true;
  }

  // The tokens' collator, if there is one, is the last.
  void add_whole() {
    const importer::Port* ids = token_port(file_);
    const Collator make_from_tokens = tokens_.inputs.empty() ? Collator() : loader_.collators.back();
    const int64_t rows = make_from_tokens ? arrays_.at(ids - file_.inputs().data()).type().shape[0] : 0;
    loader_.whole = [arrays = arrays_, count = loader_.input_count, make_from_tokens, rows] {
      Batch batch;
      batch.inputs.resize(count);
      for (const auto& [position, feed] : arrays) batch.inputs[position] = feed.whole();
      batch.samples = all_axes(rows);
      if (make_from_tokens) make_from_tokens(batch, {});
      return batch.inputs;
    };
  }

  // One line for the inputs that the user did not ask for. With text, a mask and types go without saying.
  void note_made_inputs() const {
    std::string made;
    int64_t caches = 0;
    for (const auto& [position, port, role] : tokens_.inputs) {
      if (role == TokenRole::Cache) ++caches;
      if (role == TokenRole::Mask && !sequences_)
        made += fmt::format(", '{}' as ones{}", port.name, recipe_.padding_id ? ", but for padding" : "");
      if (role == TokenRole::Types && !sequences_) made += fmt::format(", '{}' as zeros", port.name);
      if (role == TokenRole::Positions) made += fmt::format(", '{}' as each token's position", port.name);
      if (role == TokenRole::CacheSwitch) made += fmt::format(", '{}' as false", port.name);
    }
    if (caches > 0) made += fmt::format(", {} key/value cache{} as empty", caches, caches == 1 ? "" : "s");
    if (!made.empty()) note(request_.notes, "inputs that the data lacks are fed: " + made.substr(2));
  }

  const data::Table& table_;
  const Request& request_;
  const importer::ModelFile& file_;
  InputRecipe& recipe_;
  Loader loader_;
  std::optional<Sequences> sequences_;
  TokenInputs tokens_;
  std::map<size_t, DenseFeed> arrays_;  // by the input's position
  std::vector<Source> sources_;
  bool has_images_ = false;
  bool fits_whole_ = true;
};

}  // namespace

Request Request::of(const model::Network& network) {
  return {.file = network.graphs[0].file,
          .model_path = network.path,
          .pixel_factor = feed::pixel_factor(network),
          .file_batch = network.fixed_batch(),
          .fixed_batch = network.fixed_batch(),
          .threads = network.target.threads};
}

bool reads_text(const Request& request, const data::Table& table, const InputRecipe& recipe) {
  const importer::Port* ids = token_port(*request.file);
  if (ids == nullptr) return false;
  if (!table.options.text_columns.empty()) return true;
  // A table of whole numbers with words for labels is no text, unless something says that the model reads text.
  const bool has_tokenizer =
      recipe.text || !table.options.tokenizer.empty() || !tokenizer_beside(request.model_path_for(table)).empty();
  const auto is_text = [](const data::Column& column) {
    const auto* lists = column.as<data::Ragged>();
    return column.as<data::Text>() != nullptr || (lists != nullptr && lists->item != data::Ragged::Item::Number) ||
           ((column.name == "text" || column.name == "messages" || column.name == "prompt") &&
            column.as<data::Unreadable>() != nullptr);
  };
  if (const data::Column* given = table.find(ids->name); given != nullptr && !is_text(*given)) return false;
  return (table.plain_text && has_tokenizer) ||
         ((has_tokenizer || names_token_ids(*request.file)) && std::ranges::any_of(table.columns, is_text));
}

LoadedInputs load_inputs(const data::Table& table, const Request& request, InputRecipe& recipe) {
  request.file->require_supported();
  if (!table.plain_text || !reads_text(request, table, recipe)) {
    for (const std::string& decided : table.notes) note(request.notes, decided);
  }
  if (const auto recordings = recordings_for(table, request))
    return {load_audio_inputs(table, *recordings, request, recipe)};
  return InputMatcher(table, request, recipe).match();
}

}  // namespace burnish::feed
