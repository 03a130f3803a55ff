#include <fmt/ranges.h>
#include <unistd.h>

#include <iostream>
#include <ranges>

#include "cli/commands.h"
#include "cli/model_arguments.h"
#include "cli/terminal.h"

namespace burnish::cli {
namespace {

struct GenerateArguments {
  ModelArguments model;
  std::optional<std::string> prompt;
  GenerateOptions generating;
  bool json = false;
};

// A file gets the answer's own bytes. A terminal obeys none of its control characters but tabs and line ends.
bool stream_piece(const std::string& piece) {
  if (isatty(STDOUT_FILENO) == 0) {
    std::fwrite(piece.data(), 1, piece.size(), stdout);
  } else {
    const char* gap = "";
    for (const auto part : std::views::split(piece, '\t'))
      std::fputs((std::exchange(gap, "\t") + printable({part.begin(), part.end()})).c_str(), stdout);
  }
  return std::fflush(stdout) == 0;
}

void generate(const GenerateArguments& arguments) {
  const Model model = arguments.model.load();
  GenerateOptions generating = arguments.generating;
  std::vector<std::string> notes;  // they wait for the end of the answer's line
  generating.on_note = [&](const std::string& text) { notes.push_back(text); };
  if (!arguments.json) generating.on_text = stream_piece;
  Chat chat(model, generating);
  const auto answer = [&](const std::string& prompt) {
    const Generated generated = chat.reply(prompt);
    const auto as_json = [&] {
      return fmt::format(R"({{"text":{},"tokens":[{}]}})", Answer{generated.text}.json(),
                         fmt::join(generated.tokens, ","));
    };
    print("{}\n", arguments.json ? as_json() : "");
    std::fflush(stdout);
    for (const std::string& text : std::exchange(notes, {})) print_note(text);
  };
  if (arguments.prompt) return answer(*arguments.prompt);
  if (isatty(STDIN_FILENO) == 0) {
    std::string piped(std::istreambuf_iterator<char>(std::cin), {});
    if (piped.starts_with("\xEF\xBB\xBF")) piped.erase(0, 3);
    piped.erase(piped.find_last_not_of("\r\n") + 1);
    if (piped.empty()) throw InputError("standard input is empty; give the prompt there, or with --prompt");
    return answer(piped);
  }
  show(stderr, "Type a message, or Ctrl-D to end.\n> ");
  for (std::string line; std::getline(std::cin, line); show(stderr, "> ")) {
    try {
      if (!line.empty()) answer(line);
    } catch (const InputError& error) {
      print_note(error.what());
    }
  }
  show(stderr, "\n");
}

}  // namespace

void add_generate(const Command& program) {
  const auto [command, arguments] =
      add_command(program, generate, "generate", "Have a language model answer a prompt, or hold a conversation",
                  "smollm2/ --prompt \"Who keeps the lighthouse?\"");
  arguments.model.add_to(command);
  const auto take_prompt = [&prompt = arguments.prompt](std::string_view text) {
    prompt = text;
    return std::string();
  };
  command.add({{.name = "prompt",
                .value_name = "TEXT",
                .help = "What to answer. Default: standard input; on a terminal, a conversation",
                .take = take_prompt},
               json_flag(arguments.json)});
  command.add(options::for_generating(arguments.generating));
}

}  // namespace burnish::cli
