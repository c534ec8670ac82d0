// A process for each rank of a job on one machine, without MPI.
#pragma once

#include <pthread.h>
#include <rccl/rccl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>

// Ends the program if an RCCL call fails.
#define CHECK_RCCL(call)                                                   \
  do {                                                                     \
    if (const ncclResult_t result = (call); result != ncclSuccess) {       \
      std::fprintf(stderr, "%s: %s\n", #call, ncclGetErrorString(result)); \
      std::exit(EXIT_FAILURE);                                             \
    }                                                                      \
  } while (false)

// What the ranks' processes share. Every rank must make the same calls in the same order.
class Rendezvous {
 public:
  explicit Rendezvous(int processes) {
    pthread_barrierattr_t betweenProcesses;
    pthread_barrierattr_init(&betweenProcesses);
    pthread_barrierattr_setpshared(&betweenProcesses, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&barrier_, &betweenProcesses, processes);
  }

  void waitForAll() { pthread_barrier_wait(&barrier_); }

  // The name of a new communicator.
  ncclUniqueId agreeOnId(int rank) {
    if (rank == 0) CHECK_RCCL(ncclGetUniqueId(&id_));
    waitForAll();
    const ncclUniqueId id = id_;
    waitForAll();
    return id;
  }

 private:
  pthread_barrier_t barrier_;
  ncclUniqueId id_{};
};

// Calls `run(rank, rendezvous)` in each of `count` new processes, and returns the first exit status
// that is not 0, or else 0. Ranks that still run then end with the caller.
// No HIP call may come before this, since a forked process cannot use its parent's GPUs.
template <class Run>
int runRanks(int count, Run run) {
  void* shared =
      mmap(nullptr, sizeof(Rendezvous), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) return std::perror("mmap"), EXIT_FAILURE;
  Rendezvous& rendezvous = *new (shared) Rendezvous(count);
  for (int rank = 0; rank < count; ++rank) {
    const pid_t process = fork();
    if (process < 0) return std::perror("fork"), EXIT_FAILURE;
    if (process > 0) continue;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setenv("RANK", std::to_string(rank).c_str(), 1);  // as torchrun does, for tools to read
    std::exit(run(rank, rendezvous));
  }
  for (int status = 0; wait(&status) > 0;) {
    if (status != 0) return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
  return EXIT_SUCCESS;
}
