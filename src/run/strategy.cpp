#include <algorithm>
#include <set>
#include <utility>

#include "core/errors.h"
#include "core/processors.h"
#include "distributed/processes.h"
#include "distributed/thread_group.h"
#include "run/strategy.h"
#include "runtime/devices.h"

namespace burnish {
namespace {

using detail::StrategyState;

thread_local const run::Replica* this_replica = nullptr;

class ReplicaMode {
 public:
  explicit ReplicaMode(const run::Replica* replica) : outer_(std::exchange(this_replica, replica)) {}
  ReplicaMode(const ReplicaMode&) = delete;
  ReplicaMode& operator=(const ReplicaMode&) = delete;
  ~ReplicaMode() { this_replica = outer_; }

 private:
  const run::Replica* outer_;
};

// "cpu:1" is the CPU under another name, so that it can hold several replicas.
std::string backend_name(const std::string& device) {
  constexpr std::string_view kCpu = "cpu:";
  const bool is_numbered =
      device.size() > kCpu.size() && device.find_first_not_of("0123456789", kCpu.size()) == std::string::npos;
  if (device.starts_with(kCpu) && is_numbered) return "cpu";
  runtime::backend_for(device);
  return device;
}

std::vector<std::string> usual_devices() {
  const int gpus = runtime::gpu_count();
  if (gpus == 0) return {"cpu:0", "cpu:1"};
  std::vector<std::string> devices(gpus);
  for (int i = 0; i < gpus; ++i) devices[i] = fmt::format("cuda:{}", i);
  return devices;
}

}  // namespace

const StrategyState& StrategyState::of(const Strategy& strategy) {
  static const StrategyState usual;
  return strategy.state_ ? *strategy.state_ : usual;
}

Strategy StrategyState::wrap(StrategyState state) {
  Strategy strategy;
  strategy.state_ = std::make_shared<const StrategyState>(std::move(state));
  return strategy;
}

void StrategyState::run(const std::function<void(distributed::Group&)>& body) const {
  if (this_replica != nullptr) reject("a strategy cannot be used from inside Strategy::run; use it before or after");
  processes != nullptr ? body(*processes) : distributed::run_on_threads(static_cast<int>(devices.size()), body);
}

// The shares are equal, because the last bits of an update can depend on the number of threads.
runtime::Target StrategyState::target_for(const distributed::Group& replica, runtime::Target loaded) const {
  if (const std::string& device = devices[position_of(replica)]; !device.empty()) loaded.device = device;
  const auto on_cpu = static_cast<int>(std::ranges::count(devices, "cpu"));
  loaded.threads = std::max(loaded.threads / std::max(on_cpu, 1), 1);
  if (most_threads > 0) loaded.threads = std::min(loaded.threads, most_threads);
  return loaded.resolved();
}

Strategy Strategy::one_device(const std::string& device) { return StrategyState::wrap({{backend_name(device)}}); }

Strategy Strategy::mirrored(std::vector<std::string> devices) {
  constexpr size_t kMostReplicas = 1024;
  if (devices.empty()) devices = usual_devices();
  if (devices.size() > kMostReplicas)
    reject("{} replicas are too many; give at most {}", devices.size(), kMostReplicas);
  std::set<std::string> seen;
  for (std::string& device : devices) {
    if (!seen.insert(device.find(':') == std::string::npos ? device + ":0" : device).second) {
      reject("the device {} is named twice; give each replica its own, such as cpu:0,cpu:1", device);
    }
    device = backend_name(device);
  }
  return StrategyState::wrap({std::move(devices)});
}

Strategy Strategy::mpi(const std::vector<std::string>& devices) {
  distributed::Group& processes = distributed::mpi_processes();
  const distributed::Neighbours neighbours = neighbours_in(processes);
  const std::string device = devices.empty() ? "" : backend_name(devices[neighbours.position % devices.size()]);
  return StrategyState::wrap({{device}, &processes, std::max(available_cores() / neighbours.on_same_cores, 1)});
}

Strategy Strategy::named(const std::string& name, const std::vector<std::string>& devices) {
  if (name == "mpi") return mpi(devices);
  if (name == "mirrored" || (name.empty() && devices.size() > 1)) return mirrored(devices);
  if (!name.empty() && name != "default" && name != "one-device") {
    reject("there is no strategy named '{}'; choose default, one-device, mirrored or mpi", name);
  }
  if (devices.empty()) return {};
  if (name == "default") reject("the default strategy takes no devices; choose one-device or mirrored");
  if (devices.size() > 1) reject("the one-device strategy cannot take {} devices; choose mirrored", devices.size());
  return one_device(devices[0]);
}

int Strategy::replicas() const {
  const StrategyState& state = StrategyState::of(*this);
  return state.processes != nullptr ? state.processes->size() : static_cast<int>(state.devices.size());
}

int Strategy::rank() const { return state_ && state_->processes != nullptr ? state_->processes->rank() : 0; }

void Strategy::run(const std::function<void(int)>& body) const {
  const StrategyState& state = StrategyState::of(*this);
  state.run([&](distributed::Group& group) {
    const burnish::run::Replica replica{&state, &group};
    const ReplicaMode mode(&replica);
    body(group.rank());
  });
}

const run::Replica* run::current_replica() { return this_replica; }

std::any run::once_for_all(std::string_view call, const std::function<std::any()>& work) {
  if (this_replica == nullptr) return work();
  distributed::Group& group = *this_replica->group;
  const ReplicaMode outside(nullptr);
  require_same(group, std::string(call), "the call that they have come to");
  if (!group.is_one_process()) return work();
  std::any result;
  on_first(group, [&] { result = work(); });
  const std::any* first = gather(group, &result)[0];
  if (!group.is_first()) result = *first;
  barrier(group);
  return result;
}

}  // namespace burnish
