#include <nccl.h>

#include <deque>
#include <map>

#include "machine.h"

// All-reduce among the devices of one thread. A group's sums are done when it ends, after all that was queued.
using namespace simulator;

struct ncclComm {
  int device, ranks;
};

namespace {

struct Call {
  void* data;
  size_t count;
  ncclDataType_t type;
};

thread_local bool is_in_group = false;
thread_local std::map<ncclComm_t, std::vector<Call>> calls;

ncclResult_t serve(const Work& body) { return simulator::serve(ncclInvalidUsage, body); }

template <class T>
void sum(size_t position, size_t count) {
  std::vector<T> totals(count);
  for (const auto& [communicator, list] : calls) {
    for (size_t i = 0; i < count; ++i) totals[i] += static_cast<const T*>(list[position].data)[i];
  }
  for (const auto& [communicator, list] : calls)
    std::copy(totals.begin(), totals.end(), static_cast<T*>(list[position].data));
}

}  // namespace

const char* ncclGetErrorString(ncclResult_t) { return "invalid usage"; }

ncclResult_t ncclCommInitAll(ncclComm_t* communicators, int count, const int* devices) {
  static std::deque<ncclComm> all;  // they last as long as the process
  return serve([&] {
    for (int i = 0; i < count; ++i) communicators[i] = &all.emplace_back(devices[i], count);
  });
}

ncclResult_t ncclGroupStart() {
  return serve([&] {
    is_in_group = true;
    calls.clear();
  });
}

ncclResult_t ncclAllReduce(const void* from, void* to, size_t count, ncclDataType_t type, ncclRedOp_t op,
                           ncclComm_t communicator, cudaStream_t stream) {
  return serve([&] {
    require(is_in_group, "one thread that speaks for several devices would hang outside a group");
    require(from == to && op == ncclSum && (type == ncclFloat32 || type == ncclFloat64),
            "that all-reduce is not simulated");
    require(stream->device == communicator->device, "the stream is another device's");
    calls[communicator].push_back(
        {reach(communicator->device, to, count * (type == ncclFloat32 ? 4 : 8)), count, type});
  });
}

ncclResult_t ncclGroupEnd() {
  return serve([&] {
    is_in_group = false;
    if (calls.empty()) return;
    note("nccl");
    finish_all_work();
    const std::vector<Call>& first = calls.begin()->second;
    for (const auto& [communicator, list] : calls) {
      require(communicator->ranks == std::ssize(calls) && list.size() == first.size(),
              "a rank is missing, so this would hang");
      for (size_t i = 0; i < first.size(); ++i)
        require(list[i].count == first[i].count && list[i].type == first[i].type, "the ranks disagree");
    }
    for (size_t i = 0; i < first.size(); ++i)
      first[i].type == ncclFloat32 ? sum<float>(i, first[i].count) : sum<double>(i, first[i].count);
  });
}
