#include "mpi/session.h"

#include <array>
#include <charconv>
#include <cstdlib>

#include "core/environment.h"
#include "core/errors.h"
#include "distributed/group.h"

namespace burnish::mpi {
namespace {

constexpr int kBeatsPerSecond = 4;

int patience_seconds() {
  constexpr int kUsual = 30;
  constexpr int kMost = 1'000'000;
  const std::string text = environment("BURNISH_MPI_PATIENCE");
  if (text.empty()) return kUsual;
  int seconds = 0;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), seconds).ptr;
  if (*end != '\0' || seconds < 1 || seconds > kMost) {
    reject("BURNISH_MPI_PATIENCE is '{}'; give whole seconds, from 1 to {}", text, kMost);
  }
  return seconds;
}

// Ending MPI waits for every rank, which a rank that failed alone would do for ever.
void end_mpi(int status, void*) {
  int has_ended = 0;
  MPI_Finalized(&has_ended);
  if (has_ended == 0) status == 0 ? MPI_Finalize() : MPI_Abort(MPI_COMM_WORLD, status);
}

}  // namespace

void check(int status) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  fail("MPI failed, perhaps because a rank has died: {}", text.data());
}

Session& Session::get() {
  static auto* const session = new Session;  // never destroyed, as exit handlers use it
  return *session;
}

Session::Session() : patience_seconds_(patience_seconds()) {
  int was_started = 0;
  int threading = MPI_THREAD_SINGLE;
  MPI_Initialized(&was_started);
  check(was_started != 0 ? MPI_Query_thread(&threading)
                         : MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &threading));
  check(MPI_Comm_rank(MPI_COMM_WORLD, &rank_));
  check(MPI_Comm_size(MPI_COMM_WORLD, &size_));
  if (was_started == 0) {
    on_exit(end_mpi, nullptr);
    on_exit([](int, void* self) { static_cast<Session*>(self)->stop_beating(); }, this);
  }
  heartbeats_ = duplicate_world();
  // A program that started MPI itself may call it at any time, without this session's lock.
  if (size_ == 1 || threading < (was_started != 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SERIALIZED)) return;

  // MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF, whoever calls it.
  const auto at_end = [](MPI_Comm, int, void* self, void*) {
    static_cast<Session*>(self)->stop_beating();
    return MPI_SUCCESS;
  };
  int key = 0;
  check(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, at_end, &key, nullptr));
  check(MPI_Comm_set_attr(MPI_COMM_SELF, key, this));
  heart_ = std::thread(&Session::beat, this);
}

MPI_Comm Session::duplicate_world() {
  MPI_Comm copy = MPI_COMM_NULL;
  MPI_Request request = MPI_REQUEST_NULL;
  call(MPI_Comm_idup, MPI_COMM_WORLD, &copy, &request);
  wait(request);
  call(MPI_Comm_set_errhandler, copy, MPI_ERRORS_RETURN);
  return copy;
}

bool Session::is_done(MPI_Request& request) {
  int done = 0;
  call(MPI_Test, &request, &done, MPI_STATUS_IGNORE);
  return done != 0;
}

void Session::wait(MPI_Request& request) {
  distributed::wait_until([&] {
    if (is_done(request)) return true;
    require_alive();
    return false;
  });
}

void Session::require_alive() const {
  if (!is_silent_) return;
  fail("rank {} has been silent for {} seconds, so it has died or cannot be reached; start the job again", previous(),
       patience_seconds_);
}

// Silence is counted in beats and not in time, so a job that is suspended as a whole goes on when it wakes.
void Session::beat() {
  constexpr auto kInterval = std::chrono::milliseconds(1000 / kBeatsPerSecond);
  std::unique_lock lock(mutex_);
  MPI_Request sending = MPI_REQUEST_NULL;
  for (int64_t missed = 0; !wake_.wait_for(lock, kInterval, [&] { return is_ending_; });) {
    int done = 0;
    MPI_Test(&sending, &done, MPI_STATUS_IGNORE);
    if (done != 0) MPI_Isend(nullptr, 0, MPI_BYTE, (rank_ + 1) % size_, 0, heartbeats_, &sending);
    ++missed;
    for (int heard = 0;
         MPI_Iprobe(previous(), 0, heartbeats_, &heard, MPI_STATUS_IGNORE) == MPI_SUCCESS && heard != 0;) {
      MPI_Recv(nullptr, 0, MPI_BYTE, previous(), 0, heartbeats_, MPI_STATUS_IGNORE);
      missed = 0;
    }
    is_silent_ = missed > int64_t{patience_seconds_} * kBeatsPerSecond;
  }
  if (sending != MPI_REQUEST_NULL) MPI_Request_free(&sending);
}

void Session::stop_beating() {
  if (!heart_.joinable()) return;
  {
    const std::scoped_lock lock(mutex_);
    is_ending_ = true;
  }
  wake_.notify_one();
  heart_.join();
}

}  // namespace burnish::mpi
