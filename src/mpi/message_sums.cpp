#include "mpi/message_sums.h"

#include <algorithm>
#include <cstring>

#include "core/memory.h"
#include "distributed/group.h"

namespace burnish::mpi {
namespace {

using distributed::Bucket;

// One bucket's messages. MPI reads the lists for as long as a request is open.
struct Exchange {
  Bucket bucket, own;
  std::vector<int> shares, share_offsets;  // of each rank
  std::vector<int> sent;                   // the shares, but for this rank's own
  std::vector<int> received, received_offsets;
  std::shared_ptr<void> inbox;
  MPI_Request request = MPI_REQUEST_NULL;

  Exchange(const Bucket& whole, int rank, int size) : bucket(whole), own(whole.share(rank, size)) {
    int inbox_bytes = 0;
    for (int other = 0; other < size; ++other) {
      const Bucket share = bucket.share(other, size);
      shares.push_back(static_cast<int>(share.bytes));
      share_offsets.push_back(static_cast<int>(share.offset - bucket.offset));
      sent.push_back(other == rank ? 0 : shares.back());
      received.push_back(other == rank ? 0 : static_cast<int>(own.bytes));
      received_offsets.push_back(inbox_bytes);
      inbox_bytes += received.back();
    }
    inbox = allocate_bytes(inbox_bytes);
  }
};

// A collective cannot be cancelled, so after a failure what MPI may still touch is never freed.
auto* const abandoned = new std::vector<std::pair<std::shared_ptr<void>, std::vector<Exchange>>>;

class MessageSums final : public distributed::Sums {
 public:
  MessageSums(const distributed::Buckets& buckets, MPI_Comm outward, MPI_Comm back) : outward_(outward), back_(back) {
    const size_t bytes = buckets.empty() ? 0 : buckets.back().end();
    memory_ = allocate_bytes(bytes);
    std::memset(memory_.get(), 0, bytes);
    for (const Bucket& bucket : buckets) exchanges_.emplace_back(bucket, session_.rank(), session_.size());
  }
  MessageSums(const MessageSums&) = delete;
  MessageSums& operator=(const MessageSums&) = delete;

  ~MessageSums() override {
    if (sent_ > 0) abandoned->emplace_back(memory_, std::move(exchanges_));
  }

  std::shared_ptr<void> memory() const override { return memory_; }

  void offer(size_t count) override {
    for (; sent_ < count; ++sent_) send_shares(exchanges_[sent_]);
    for (; added_ < sent_ && session_.is_done(exchanges_[added_].request); ++added_) add_and_return(exchanges_[added_]);
    while (returned_ < added_ && session_.is_done(exchanges_[returned_].request)) ++returned_;
  }

  void finish() override {
    distributed::wait_until([&] {
      offer(exchanges_.size());
      if (returned_ == exchanges_.size()) return true;
      session_.require_alive();
      return false;
    });
    sent_ = added_ = returned_ = 0;
  }

 private:
  std::byte* start_of(const Bucket& bucket) const { return static_cast<std::byte*>(memory_.get()) + bucket.offset; }

  void send_shares(Exchange& each) {
    session_.call(MPI_Ialltoallv, start_of(each.bucket), each.sent.data(), each.share_offsets.data(), MPI_BYTE,
                  each.inbox.get(), each.received.data(), each.received_offsets.data(), MPI_BYTE, outward_,
                  &each.request);
  }

  void add_and_return(Exchange& each) {
    std::vector<std::byte*> parts(session_.size(), static_cast<std::byte*>(each.inbox.get()));
    for (size_t rank = 0; rank < parts.size(); ++rank) parts[rank] += each.received_offsets[rank];
    parts[session_.rank()] = start_of(each.own);
    distributed::add_ranges(each.own.dtype, each.own.bytes, parts, {&parts[session_.rank()], 1});
    session_.call(MPI_Iallgatherv, MPI_IN_PLACE, 0, MPI_BYTE, start_of(each.bucket), each.shares.data(),
                  each.share_offsets.data(), MPI_BYTE, back_, &each.request);
  }

  Session& session_ = Session::get();
  MPI_Comm outward_, back_;
  std::shared_ptr<void> memory_;
  std::vector<Exchange> exchanges_;
  size_t sent_ = 0, added_ = 0, returned_ = 0;  // how many buckets have passed each stage in this round
};

}  // namespace

std::unique_ptr<distributed::Sums> make_message_sums(const distributed::Buckets& buckets, MPI_Comm outward,
                                                     MPI_Comm back) {
  return std::make_unique<MessageSums>(buckets, outward, back);
}

}  // namespace burnish::mpi
