#include "sharing.hpp"

#include <fmt/ranges.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <bit>
#include <charconv>
#include <system_error>

namespace hipshot::tools::probe {
namespace {

// It travels as an argument, in hexadecimal.
struct Invitation {
  hipIpcMemHandle_t to;
  hipIpcMemHandle_t from;
  hipIpcEventHandle_t ready;
};
using InvitationBytes = std::array<unsigned char, sizeof(Invitation)>;

void runGuest(const Invitation& invitation, int gpu) {
  std::array<std::string, 4> words = {
      "hipshot-probe", "guest", std::to_string(gpu),
      fmt::format("{:02x}", fmt::join(std::bit_cast<InvitationBytes>(invitation), ""))};
  const std::array<char*, 5> arguments = {words[0].data(), words[1].data(), words[2].data(),
                                          words[3].data()};
  pid_t guest = 0;
  if (const int error =
          posix_spawn(&guest, "/proc/self/exe", nullptr, nullptr, arguments.data(), environ)) {
    throw std::system_error(error, std::generic_category(), "cannot start the other process");
  }
  int status = 0;
  if (waitpid(guest, &status, 0) != guest || status != 0) {
    throw std::runtime_error("the other process failed");
  }
}

}  // namespace

void shareWithAnotherProcess(Trial& trial) {
  const Step guestsCopy = {.kind = Step::Kind::Copy, .to = 0, .first = 1};
  hipEvent_t ready = nullptr;
  HIP_CALL(hipEventCreateWithFlags, &ready, hipEventInterprocess | hipEventDisableTiming);
  Invitation invitation{};
  HIP_CALL(hipIpcGetMemHandle, &invitation.to, trial.row(guestsCopy.to));
  HIP_CALL(hipIpcGetMemHandle, &invitation.from, trial.row(guestsCopy.first));
  HIP_CALL(hipIpcGetEventHandle, &invitation.ready, ready);

  const std::vector<Step> steps = trial.makeSteps(1 + trial.below(Trial::kMostSteps));
  for (const Step& step : steps) trial.enqueue(step, 0);
  HIP_CALL(hipEventRecord, ready, trial.stream(0));
  runGuest(invitation, trial.gpus().back());
  for (const Step& step : steps) trial.expect(step);
  trial.expect(guestsCopy);
  trial.verify();
  HIP_CALL(hipEventDestroy, ready);
}

void acceptInvitation(std::string_view invitation) {
  InvitationBytes bytes{};
  if (invitation.size() != 2 * bytes.size()) throw std::invalid_argument("that is no invitation");
  for (size_t i = 0; i < bytes.size(); ++i) {
    std::from_chars(&invitation[2 * i], &invitation[2 * i] + 2, bytes[i], 16);
  }
  const auto handles = std::bit_cast<Invitation>(bytes);
  void* to = nullptr;
  void* from = nullptr;
  hipEvent_t ready = nullptr;
  HIP_CALL(hipIpcOpenMemHandle, &to, handles.to, hipIpcMemLazyEnablePeerAccess);
  HIP_CALL(hipIpcOpenMemHandle, &from, handles.from, hipIpcMemLazyEnablePeerAccess);
  HIP_CALL(hipIpcOpenEventHandle, &ready, handles.ready);
  HIP_CALL(hipStreamWaitEvent, nullptr, ready, 0);
  HIP_CALL(hipMemcpyAsync, to, from, sizeof(Row), hipMemcpyDeviceToDevice, nullptr);
  HIP_CALL(hipStreamSynchronize, nullptr);
}

}  // namespace hipshot::tools::probe
