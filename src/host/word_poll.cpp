#include "host/word_poll.hpp"

#include <cstring>

#include "channel/host_wait.hpp"

namespace hipshot::host {
namespace {

using work::WordAccess;

template <class Word>
bool tryOnCpu(const WordAccess& access) {
  const std::atomic_ref word(*reinterpret_cast<Word*>(access.onCpu));
  if (access.kind == WordAccess::Kind::Write) word.store(static_cast<Word>(access.value));
  return access.forKernel().isSatisfiedBy(word.load());
}

}  // namespace

bool WordPoll::advance() {
  const auto& words = std::get<work::WordAccesses>(work_->operation());
  for (; next_ < words.accesses.size(); ++next_) {
    const WordAccess& access = words.accesses[next_];
    const bool isDone = access.onCpu == nullptr            ? tryOnGpu(access, *words.device)
                        : access.bytes == sizeof(uint64_t) ? tryOnCpu<uint64_t>(access)
                                                           : tryOnCpu<uint32_t>(access);
    if (!channel::observe(isDone)) return false;
  }
  return true;
}

bool WordPoll::tryOnGpu(const WordAccess& access, device::Device& runner) {
  if (helper_) {
    if (!helper_->hasReached(kernelEnd_)) return false;
    uint64_t word = 0;
    std::memcpy(&word, seen_->address(), access.bytes);
    if (access.forKernel().isSatisfiedBy(word)) {
      helper_.reset();
      return true;
    }
  }
  startKernel(access, runner);
  return false;
}

void WordPoll::startKernel(WordAccess access, device::Device& runner) {
  const bool isForeign = access.word.reach == work::Reach::Foreign;
  device::Device& device = isForeign ? device::at(access.word.owner) : runner;
  if (isForeign) access.word.reach = work::Reach::Local;
  if (!seen_) seen_ = std::make_unique<channel::StagingBuffer>(device, sizeof(uint64_t));
  if (!helper_) helper_ = channel::Channel::openFor(client_, device);

  work::Operation kernel = work::WordAccesses{&device, {&access, 1}};
  if (access.kind != WordAccess::Kind::Write) {
    access.word.isPolled = true;
    kernel = work::Copy{&device,
                        {.address = seen_->address(), .reach = work::Reach::Mapped},
                        access.word,
                        {access.bytes}};
  }
  kernelEnd_ = helper_->submit(kernel, {work::Route::Kind::Dispatch}, /*awaited=*/true);
}

}  // namespace hipshot::host
