#include "compile/memory_plan.h"

#include <algorithm>
#include <numeric>

#include "compile/occupancy.h"
#include "core/memory.h"

namespace burnish::compile {
namespace {

// For each buffer, the one whose memory it uses: itself, or an operand that dies as it is born.
std::vector<size_t> reuse_in_place(const Plan& plan, Lifetimes& lifetimes) {
  std::vector<size_t> owners(plan.buffers.size());
  std::iota(owners.begin(), owners.end(), 0);
  const auto in_arena = [&](size_t buffer) { return plan.buffers[buffer].home == Buffer::Home::Arena; };
  for (int64_t time = 0; time < std::ssize(plan.launches); ++time) {
    const Launch& launch = plan.launches[time];
    // With several outputs, two could claim one operand.
    if (launch.outputs.size() != 1 || !in_arena(launch.outputs[0])) continue;
    const size_t output = launch.outputs[0];
    for (const Launch::Source& input : launch.inputs) {
      const size_t owner = owners[input.buffer];
      if (!in_arena(owner) || lifetimes[owner].last != time || !may_share(plan, launch, output, input.buffer)) continue;
      owners[output] = owner;
      lifetimes[owner].last = lifetimes[output].last;
      break;
    }
  }
  return owners;
}

}  // namespace

Lifetimes lifetimes_in(const Plan& plan) {
  Lifetimes lifetimes(plan.buffers.size());
  for (int64_t time = 0; time < std::ssize(plan.launches); ++time) {
    const Launch& launch = plan.launches[time];
    const auto touch = [&](size_t buffer) {
      if (lifetimes[buffer].first < 0) lifetimes[buffer].first = time;
      lifetimes[buffer].last = time;
    };
    for (const Launch::Source& input : launch.inputs) touch(input.buffer);
    std::ranges::for_each(launch.outputs, touch);
    if (launch.scratch) touch(*launch.scratch);
  }
  return lifetimes;
}

bool may_share(const Plan& plan, const Launch& launch, size_t written, size_t read) {
  const size_t output = std::ranges::find(launch.outputs, written) - launch.outputs.begin();
  const size_t bytes = plan.buffers[written].bytes;
  for (size_t i = 0; i < launch.inputs.size(); ++i) {
    if (launch.inputs[i].buffer != read) continue;
    const backend::OperandSpec& spec = launch.request.inputs[i];
    if (plan.buffers[read].bytes != bytes || spec.type().bytes() != bytes || !spec.layout.is_dense() ||
        !launch.kernel->may_overwrite(output, i)) {
      return false;
    }
  }
  return true;
}

// The largest buffers are placed first, each in the lowest gap that is free for its whole life.
void plan_memory(Plan& plan) {
  Lifetimes lifetimes = lifetimes_in(plan);
  const std::vector<size_t> owners = reuse_in_place(plan, lifetimes);
  const auto room = [&](size_t buffer) -> size_t {
    return round_up(static_cast<int64_t>(plan.buffers[buffer].bytes), kAlignment);
  };
  const auto place = [&](size_t buffer) { return plan.buffers[buffer].place; };

  std::vector<size_t> waiting;
  for (size_t buffer = 0; buffer < owners.size(); ++buffer) {
    if (plan.buffers[buffer].home == Buffer::Home::Arena && owners[buffer] == buffer) waiting.push_back(buffer);
  }
  std::ranges::stable_sort(waiting, std::greater(), room);

  Occupancy occupancy(plan.launches.size());
  for (const size_t buffer : waiting) {
    if (room(buffer) == 0 || lifetimes[buffer].first < 0) continue;
    plan.buffers[buffer].place = occupancy.take(lifetimes[buffer], room(buffer));
    plan.arena_bytes = std::max(plan.arena_bytes, place(buffer) + room(buffer));
  }
  for (size_t buffer = 0; buffer < owners.size(); ++buffer) plan.buffers[buffer].place = place(owners[buffer]);
}

}  // namespace burnish::compile
