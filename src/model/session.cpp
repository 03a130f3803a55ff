#include "model/session.h"

#include <algorithm>
#include <mutex>

#include "core/locks.h"
#include "runtime/transfer.h"

namespace burnish::model {
namespace {

// What a program's body refers to. It is apart from the programs themselves, so that there is no cycle of owners.
struct Structure {
  Network network;
  std::vector<size_t> positions;
  std::vector<StoredForm> forms;
};

Session::Program compiled(const std::shared_ptr<const Structure>& structure, Body body,
                          std::vector<int> overwrites = {}) {
  const auto trace = [structure, body = std::move(body)](const ir::Values& all, ir::Reader& reader) {
    const size_t first_operand = all.size() - structure->forms.size();
    ir::Values operands;
    for (const StoredForm& form : structure->forms)
      operands.push_back(form.restore(all[first_operand + operands.size()]));
    Trace model(structure->network, reader, structure->positions, std::move(operands));
    return body(model, ir::part(all, 0, first_operand));
  };
  return {runtime::Function(trace, structure->network.target, std::move(overwrites))};
}

ir::Values all_outputs(Trace& model, const ir::Values& inputs) { return model.outputs(inputs); }

}  // namespace

struct Session::Shared {
  explicit Shared(Structure parts)
      : structure(std::make_shared<const Structure>(std::move(parts))), inference(compiled(structure, all_outputs)) {}

  const std::shared_ptr<const Structure> structure;
  const Program inference;
  Mutex mutex;
  std::vector<std::pair<std::string, std::shared_ptr<const void>>> cache;
};

Session::Session(Network network) : Session(std::move(network), {}, {}, {}) {}

Session::Session(Network network, std::vector<size_t> positions, std::vector<StoredForm> forms, Arrays values)
    : values_(std::move(values)) {
  for (const size_t position : positions) network.parameters[position].value = {};
  shared_ = std::make_shared<Shared>(Structure{std::move(network), std::move(positions), std::move(forms)});
}

const Network& Session::structure() const { return shared_->structure->network; }

const std::vector<size_t>& Session::operands() const { return shared_->structure->positions; }

Network Session::network() const {
  auto [network, positions, forms] = *shared_->structure;
  for (size_t i = 0; i < positions.size(); ++i)
    network.parameters[positions[i]].value = forms[i].restore(runtime::to_host(values_[i]));
  return network;
}

Session::Program Session::compile(Body body, std::vector<int> overwrites) const {
  return compiled(shared_->structure, std::move(body), std::move(overwrites));
}

std::shared_ptr<const void> Session::find(const std::string& key) const {
  const std::scoped_lock lock(shared_->mutex);
  const auto found = std::ranges::find_if(shared_->cache, [&](const auto& entry) { return entry.first == key; });
  return found == shared_->cache.end() ? nullptr : found->second;
}

void Session::keep(const std::string& key, std::shared_ptr<const void> made) const {
  constexpr size_t kKept = 6;
  std::shared_ptr<const void> dropped;  // after the lock
  const std::scoped_lock lock(shared_->mutex);
  if (shared_->cache.size() == kKept) {
    dropped = std::move(shared_->cache[0].second);
    shared_->cache.erase(shared_->cache.begin());
  }
  shared_->cache.emplace_back(key, std::move(made));
}

void Session::run(const Program& program, const Arrays& arguments, Arrays& results, runtime::Results place) const {
  if (values_.empty()) return program.function.run(arguments, results, place);
  Arrays all = arguments;
  all.insert(all.end(), values_.begin(), values_.end());
  program.function.run(all, results, place);
}

Session::Program Session::inference() const { return shared_->inference; }

}  // namespace burnish::model
