#pragma once

#include "aql/signal.hpp"
#include "base/spares.hpp"
#include "device/device.hpp"

namespace hipshot::channel {

// A signal from a device's spares, to which it returns. No packet may refer to it by then.
class PooledSignal : public aql::Signal {
 public:
  PooledSignal(device::Device& device, int64_t initial, Kind kind = Kind::Polled)
      : spares_(device::stateOf<Pool>(device).of(kind)) {
    std::optional<aql::Signal> spare = spares_.take();
    aql::Signal::operator=(spare ? std::move(*spare) : aql::Signal(initial, kind));
    arm(initial);
  }
  ~PooledSignal() { spares_.give(static_cast<aql::Signal&&>(*this)); }

 private:
  struct Pool {
    explicit Pool(device::Device& /*device*/) {}
    SharedSpares<aql::Signal>& of(Kind kind) {
      return kind == Kind::Polled ? polled : interrupting;
    }

    SharedSpares<aql::Signal> polled{128};
    SharedSpares<aql::Signal> interrupting{16};
  };

  SharedSpares<aql::Signal>& spares_;
};

}  // namespace hipshot::channel
