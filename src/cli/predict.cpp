#include <algorithm>
#include <filesystem>

#include "cli/commands.h"
#include "cli/csv_file.h"
#include "cli/data_arguments.h"
#include "cli/model_arguments.h"
#include "cli/terminal.h"

namespace burnish::cli {
namespace {

struct PredictArguments {
  ModelArguments model;
  DataArguments data;
  DataOptions feeding{.on_note = print_note};
  std::string out;
};

bool holds_reals(const Answer& answer) {
  const auto* list = std::get_if<Answer::List>(&answer.value);
  if (list == nullptr)
    return std::holds_alternative<float>(answer.value) || std::holds_alternative<double>(answer.value);
  return !list->empty() && std::ranges::all_of(*list, holds_reals);
}

// A list of real numbers gets a column for each, and any other list is one cell of JSON.
void flatten(const std::string& name, const Answer& answer, Answer::Fields& cells) {
  const auto* list = std::get_if<Answer::List>(&answer.value);
  if (list != nullptr && name == "top") {
    // The first of the likeliest classes is the answer's own, which has its columns already.
    for (size_t i = 1; i < list->size(); ++i) {
      for (const auto& [part, field] : std::get<Answer::Fields>((*list)[i].value))
        cells.push_back({fmt::format("{}_{}", part, i + 1), field});
    }
    return;
  }
  if (list == nullptr || !holds_reals(answer)) return cells.push_back({name, answer});
  for (size_t i = 0; i < list->size(); ++i) flatten(fmt::format("{}_{}", name, i), (*list)[i], cells);
}

class AnswerTable {
 public:
  explicit AnswerTable(const std::string& path) : path_(path), file_(path) {}

  void add(const Answer& answer) {
    Answer::Fields cells;
    for (const auto& [name, field] : std::get<Answer::Fields>(answer.value)) flatten(name, field, cells);
    if (columns_ == 0) {
      for (const Answer::Field& cell : cells) file_.add_text(cell.name);
      file_.end_row();
      columns_ = cells.size();
    }
    if (cells.size() != columns_)
      throw InputError(path_ + ": the answers differ in length, so they make no table; write a .jsonl file");
    for (const auto& [name, cell] : cells) {
      if (const auto* text = std::get_if<std::string>(&cell.value)) {
        file_.add_text(*text);
      } else {
        holds_reals(cell) || std::holds_alternative<int64_t>(cell.value) ? file_.add_number(cell.json())
                                                                         : file_.add_text(cell.json());
      }
    }
    file_.end_row();
  }

  void commit() { file_.commit(); }

 private:
  std::string path_;
  CsvFile file_;
  size_t columns_ = 0;
};

// A new name with no suffix is a folder's too.
bool names_a_folder(const std::filesystem::path& path) {
  std::error_code ignored;
  if (path.empty() || path == "-") return false;
  return !path.has_filename() || (exists(path, ignored) ? is_directory(path, ignored) : !path.has_extension());
}

void predict(const PredictArguments& arguments) {
  const Model model = arguments.model.load();
  const Dataset data = arguments.data.load();
  DataOptions feeding = arguments.feeding;
  std::string out = arguments.out;
  if (names_a_folder(out)) {
    if (!feeding.pictures.empty()) throw InputError("--out and --pictures both name a folder; give one");
    feeding.pictures = std::exchange(out, "");
  }
  if (out.empty()) return model.answers(data, feeding, [](const Answer& answer) { print("{}\n", answer.json()); });
  require_output(out, files_read(model, data), {".jsonl", ".csv"});
  int64_t count = 0;
  const auto write_to = [&](auto&& file, const auto& add) {
    model.answers(data, feeding, [&](const Answer& answer) {
      add(file, answer);
      ++count;
    });
    file.commit();
  };
  if (names_csv(out)) {
    write_to(AnswerTable(out), [](AnswerTable& table, const Answer& answer) { table.add(answer); });
  } else {
    write_to(OutputFile(out), [](OutputFile& file, const Answer& answer) { file.write(answer.json() + '\n'); });
  }
  print("wrote {} with {}\n", out, count_text(count, "answer"));
}

}  // namespace

void add_predict(const Command& program) {
  const auto [command, arguments] =
      add_command(program, predict, "predict", "Give a model's answer for each sample: a class, a value, a text",
                  "tuned.onnx --data test.npz --out answers.csv");
  arguments.model.add_to(command);
  arguments.data.add_to(command);
  command.add({options::value(
      "out", "PATH", arguments.out,
      "A .jsonl or .csv file to write, or a folder for pictures. Default: JSON Lines on standard output")});
  command.add(options::for_predicting(arguments.feeding));
}

}  // namespace burnish::cli
