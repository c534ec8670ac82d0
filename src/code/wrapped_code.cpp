#include "code/wrapped_code.hpp"

#include "code/bundle.hpp"
#include "code/kpack_search.hpp"
#include "code/target.hpp"

namespace hipshot::code {

WrappedCode::WrappedCode(const void* wrapper) {
  std::memcpy(&wrapper_, wrapper, offsetof(Wrapper, kpackUnit));
  if (wrapper_.magic == Wrapper::kKpack) std::memcpy(&wrapper_, wrapper, sizeof wrapper_);
}

ObjectFile WrappedCode::fileFor(const device::Isa& gpu) {
  const std::scoped_lock lock(unpacking_);
  if (const auto known = files_.find(gpu.target); known != files_.end()) return known->second;
  const bool isKpack = wrapper_.magic == Wrapper::kKpack;
  if ((wrapper_.magic != Wrapper::kPlain && !isKpack) || wrapper_.version != 1 ||
      wrapper_.contents == nullptr) {
    refuseCode("the device code is wrapped in an unknown way");
  }
  const ObjectFile file = isKpack ? findInKpackArchives(wrapper_.contents, wrapper_.kpackUnit, gpu)
                                  : unpack(unsizedBytes(wrapper_.contents), gpu);
  return files_.emplace(gpu.target, file).first->second;
}

Ref<CodeObject> WrappedCode::load(device::Device& device) {
  auto code = makeRef<CodeObject>(device, fileFor(device.isa));
  std::unique_lock lock(mutex_);
  const auto managed = managed_;
  lock.unlock();
  for (const auto& [name, storage] : managed) code->bindManaged(name, storage);
  return code;
}

CodeObject& WrappedCode::on(device::Device& device) {
  std::unique_lock lock(mutex_);
  Load& attempt = loads_[device.ordinal];
  if (attempt.code) return *attempt.code;
  lock.unlock();

  const std::scoped_lock loading(attempt.loading);
  if (attempt.code) return *attempt.code;
  if (attempt.refusal) throw Error(*attempt.refusal);
  try {
    Ref<CodeObject> code = load(device);
    lock.lock();
    attempt.code = std::move(code);
    return *attempt.code;
  } catch (const Error& refusal) {
    attempt.refusal = refusal;
    throw;
  }
}

std::vector<CodeObject*> WrappedCode::loaded() const {
  const std::scoped_lock lock(mutex_);
  std::vector<CodeObject*> objects;
  for (const auto& [ordinal, attempt] : loads_) {
    if (attempt.code) objects.push_back(attempt.code.get());
  }
  return objects;
}

void WrappedCode::addManaged(const char* name, Ref<ManagedVariable> storage) {
  const std::scoped_lock lock(mutex_);
  managed_.emplace_back(name, std::move(storage));
}

}  // namespace hipshot::code
