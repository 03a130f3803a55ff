#pragma once

#include <mpi.h>

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

namespace burnish::mpi {

/// Throws an Error that says what MPI reported.
void check(int status);

/// This process's part in an MPI job. A slow rank is waited for without limit, and a dead one is not: a thread of each
/// sends a heartbeat to the next rank, and listens for the previous one's.
class Session {
 public:
  /// Starts MPI unless the program has. It then also ends it at exit, and aborts the job if the status is not zero.
  static Session& get();

  int rank() const { return rank_; }
  int size() const { return size_; }

  /// A communicator of its own over all ranks, which reports errors and does not abort.
  MPI_Comm duplicate_world();

  /// Calls MPI, one thread at a time. Nothing that blocks may be called.
  template <class Function, class... Arguments>
  void call(Function function, Arguments... arguments) {
    const std::scoped_lock lock(mutex_);
    check(function(arguments...));
  }

  bool is_done(MPI_Request& request);
  void wait(MPI_Request& request);

  /// Fails if the previous rank has fallen silent.
  void require_alive() const;

 private:
  Session();
  void beat();
  void stop_beating();
  int previous() const { return (rank_ + size_ - 1) % size_; }

  int rank_ = 0, size_ = 1;
  int patience_seconds_;
  MPI_Comm heartbeats_ = MPI_COMM_NULL;
  std::mutex mutex_;
  std::condition_variable wake_;
  bool is_ending_ = false;
  std::atomic<bool> is_silent_{false};
  std::thread heart_;
};

}  // namespace burnish::mpi
