#include <algorithm>

#include "core/environment.h"
#include "core/errors.h"
#include "distributed/processes.h"
#include "distributed/shared_sums.h"
#include "mpi/message_sums.h"

namespace burnish::mpi {
namespace {

constexpr size_t kLargestMessage = size_t{1} << 30;  // MPI counts in int

class MpiGroup final : public distributed::Group {
 public:
  int rank() const override { return session_.rank(); }
  int size() const override { return session_.size(); }
  bool is_one_process() const override { return false; }

  void all_gather(const void* mine, void* all, size_t bytes) override {
    if (bytes > kLargestMessage) fail("{} bytes are too many to gather from each rank", bytes);
    const int count = static_cast<int>(bytes);
    MPI_Request request = MPI_REQUEST_NULL;
    session_.call(MPI_Iallgather, mine, count, MPI_BYTE, all, count, MPI_BYTE, meetings_, &request);
    session_.wait(request);
  }

  void broadcast(void* data, size_t bytes) override {
    for (size_t done = 0; done < bytes; done += kLargestMessage) {
      const int count = static_cast<int>(std::min(kLargestMessage, bytes - done));
      MPI_Request request = MPI_REQUEST_NULL;
      session_.call(MPI_Ibcast, static_cast<char*>(data) + done, count, MPI_BYTE, 0, meetings_, &request);
      session_.wait(request);
    }
  }

  std::unique_ptr<distributed::Sums> make_sums(const distributed::Buckets& buckets) override {
    if (!any(*this, environment("BURNISH_MPI_SHARED_MEMORY") == "0")) {
      if (auto blocks = map_shared_blocks(*this, shared_block_bytes(buckets)); !blocks.empty()) {
        return make_shared_sums(buckets, rank(), std::move(blocks), [this](int) { session_.require_alive(); });
      }
    }
    return make_message_sums(buckets, outward_, back_);
  }

 private:
  Session& session_ = Session::get();
  MPI_Comm meetings_ = session_.duplicate_world();
  MPI_Comm outward_ = session_.duplicate_world();
  MPI_Comm back_ = session_.duplicate_world();
};

}  // namespace
}  // namespace burnish::mpi

burnish::distributed::Group* burnish_mpi_processes() {
  static auto* const group = new burnish::mpi::MpiGroup;
  return group;
}
