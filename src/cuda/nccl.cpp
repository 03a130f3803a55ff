#include <nccl.h>

#include <map>
#include <mutex>

#include "cuda/libraries.h"

namespace burnish::cuda {
namespace {

struct Nccl {
  Library library{fmt::format("libnccl.so.{}", NCCL_MAJOR), "NCCL", "install it or use one GPU"};

  std::string describe(ncclResult_t status) const {
    return library.find<decltype(::ncclGetErrorString)>("ncclGetErrorString")(status);
  }

  BURNISH_ENTRY(Nccl, ncclCommInitAll);
  BURNISH_ENTRY(Nccl, ncclGroupStart);
  BURNISH_ENTRY(Nccl, ncclGroupEnd);
  BURNISH_ENTRY(Nccl, ncclAllReduce);
};

// They last as long as the process.
std::vector<ncclComm_t> communicators_for(const std::vector<Queue>& queues) {
  static std::mutex mutex;
  static std::map<std::vector<int>, std::vector<ncclComm_t>> known;
  std::vector<int> ordinals;
  ordinals.reserve(queues.size());
  for (const Queue& queue : queues) ordinals.push_back(queue.ordinal);
  const std::scoped_lock lock(mutex);
  if (!known.contains(ordinals)) {
    std::vector<ncclComm_t> made(queues.size());
    loaded<Nccl>().ncclCommInitAll(made.data(), static_cast<int>(made.size()), ordinals.data());
    known[ordinals] = made;
  }
  return known[ordinals];
}

}  // namespace

// One thread speaks for every GPU, so the calls must be in a group. A group must be ended even if one fails.
void all_reduce_with_nccl(const std::vector<Queue>& queues, const std::vector<Summand>& summands) {
  const auto& nccl = loaded<Nccl>();
  const InContext scope(queues[0].context);  // NCCL changes the current one
  const std::vector<ncclComm_t> communicators = communicators_for(queues);
  nccl.ncclGroupStart();
  ncclResult_t status = ncclSuccess;
  for (const Summand& summand : summands) {
    for (size_t i = 0; i < queues.size() && status == ncclSuccess; ++i) {
      status = nccl.ncclAllReduce.attempt(summand.pointers[i], summand.pointers[i], summand.count,
                                          summand.is_double ? ncclFloat64 : ncclFloat32, ncclSum, communicators[i],
                                          queues[i].stream);
    }
  }
  const ncclResult_t ending = nccl.ncclGroupEnd.attempt();
  nccl.ncclAllReduce.check(status);
  nccl.ncclGroupEnd.check(ending);
}

}  // namespace burnish::cuda
