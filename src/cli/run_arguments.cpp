#include "cli/run_arguments.h"

#include <fcntl.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <cstdlib>
#include <span>
#include <thread>

#include "cli/text.h"

namespace burnish::cli {
namespace {

// Gives a copy of the descriptor that standard error had.
int silence_output() {
  const int standard_error = dup(STDERR_FILENO);
  const int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
  dup2(nowhere, STDOUT_FILENO);
  dup2(nowhere, STDERR_FILENO);
  close(nowhere);
  return standard_error;
}

void work_silently(const Strategy& strategy, const std::function<void(const Strategy&)>& work) {
  const int standard_error = silence_output();
  try {
    work(strategy);
  } catch (const std::exception& error) {
    // If rank 0 has the same fault, it reports that and ends the job meanwhile.
    std::this_thread::sleep_for(std::chrono::seconds(3));
    dup2(standard_error, STDERR_FILENO);
    const std::string message = fmt::format("rank {}: {}", strategy.rank(), error.what());
    if (dynamic_cast<const InputError*>(&error) != nullptr) throw InputError(message);
    throw Error(message);
  }
}

bool is_one_of_several_ranks() {
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"}) {
    if (const char* size = std::getenv(name); size != nullptr) return std::string_view(size) != "1";
  }
  return false;
}

void print_names(std::string_view heading, const std::vector<std::string>& names) {
  constexpr size_t kShown = 8;
  if (names.empty()) return;
  fmt::print(stderr, "  {} ({}): {}{}\n", heading, names.size(),
             fmt::join(std::span(names).first(std::min(names.size(), kShown)), ", "),
             names.size() > kShown ? ", ..." : "");
}

}  // namespace

void RunArguments::add_to(const Command& command, TrainOptions& options) {
  const Command saving = command.under("CHECKPOINTS");
  const Option folder = saving.add("--checkpoint-dir", options.checkpoint_dir, "A folder to save the run in");
  saving.add_count("--checkpoint-every", options.checkpoint_every, "Steps between checkpoints. Default: an epoch's")
      .needs(folder);
  saving.add_count("--checkpoint-keep", options.checkpoint_keep, "How many of the newest to keep")
      .show_default()
      .needs(folder);
  saving.add_flag("--resume", options.resume, "Go on from the newest checkpoint, if there is one").needs(folder);
  const Option source = saving.add("--init-from", init_from,
                                   "Start from the weights in safetensors, .npz, ONNX or a TensorFlow checkpoint");
  saving
      .add("--map", map,
           "FROM=TO: names or scopes in that checkpoint and in the model. FROM=TO@1,0 permutes axes; repeats")
      .needs(source);

  const Command where = command.under("EXECUTION");
  where.add("--strategy", strategy, "How many replicas train").one_of({"default", "one-device", "mirrored", "mpi"});
  where.add("--devices", devices, "For the replicas, such as cpu:0,cpu:1,cuda:0").split_at_commas();
}

void RunArguments::with_strategy(const std::function<void(const Strategy&)>& work) const {
  if (strategy != "mpi" && is_one_of_several_ranks())
    print_note("each MPI rank trains by itself, as --strategy mpi is not given");
  const Strategy chosen = Strategy::named(strategy, devices);
  chosen.rank() == 0 ? work(chosen) : work_silently(chosen, work);
}

void RunArguments::warm_start(Model& model, const Strategy& chosen) const {
  if (init_from.empty()) return;
  AssignmentMap entries;
  for (const std::string& text : map) entries.push_back(Assignment::parse(text));
  const WarmStart report = init_from_checkpoint(model, init_from, entries, chosen);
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
