// Happens-before with scopes, as vector clocks.
//
// Work runs on strands, each a sequence in which one piece ends before the next begins. A queue has
// as many as it has had packets running at once.
#pragma once

#include <hsa/hsa.h>

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "options.hpp"
#include "strict/findings.hpp"

namespace hipshot::emulator::strict {

// What is certain about one strand at some point: each member is the number of the latest piece of
// work for which it holds, and so holds for all earlier ones. Numbers start at 1.
struct Progress {
  uint64_t finished = 0;
  uint64_t releasedToAgent = 0;
  uint64_t releasedToSystem = 0;
  std::array<uint64_t, kMaxGpus> visibleOn{};        // released, and then acquired by that GPU
  std::array<uint64_t, kMaxGpus> inScalarCacheOf{};  // likewise, with that cache emptied too
};

class Knowledge {
 public:
  const Progress& of(unsigned strand) const {
    static constexpr Progress kNothing;
    return strand < strands_.size() ? strands_[strand] : kNothing;
  }
  void join(const Knowledge& other);

 private:
  friend class Ordering;
  Progress& edit(unsigned strand);

  std::vector<Progress> strands_;
};

// One piece of work.
struct Actor {
  Site site;
  unsigned strand = 0;
  uint64_t number = 0;
};

// The host's loads are invisible, so it is taken to know, from that moment on, all that any signal
// or store to host memory could have told it. That can hide a fault, but never invents one.
class Ordering {
 public:
  // `cache` is the GPU whose caches the strand's accesses go through, or kNoGpu for a copy engine.
  unsigned addStrand(uint32_t cache);
  void removeStrand(unsigned strand) { strands_[strand].isInUse = false; }
  uint32_t cacheOf(unsigned strand) const { return strands_[strand].cache; }

  // What the strand's latest work knows. Valid until the next addStrand.
  Knowledge& knowledgeOf(unsigned strand) { return strands_[strand].knowledge; }

  Actor begin(unsigned strand, const Site& site) {
    return {site, strand, ++strands_[strand].begun};
  }
  // An AQL packet empties all caches in front of L2, but a PM4 buffer can leave the scalar one.
  void acquire(unsigned strand, hsa_fence_scope_t scope, bool emptiesScalarCache = true);
  // The strand's latest work counts as finished, and then releases.
  void release(unsigned strand, hsa_fence_scope_t scope);
  // `strand` has synchronised with `writer` through memory, while it or both may be running.
  void synchronize(unsigned strand, const Actor& writer);

  // How many acquires of system scope the GPU has made.
  uint64_t systemAcquiresOf(uint32_t gpu) const { return systemAcquires_[gpu]; }

  // It never changes; the host's later knowledge is another object.
  std::shared_ptr<const Knowledge> host() const { return host_; }
  void tellHost(unsigned strand);

 private:
  struct Strand {
    uint32_t cache;
    bool isInUse = true;
    uint64_t begun = 0;
    Knowledge knowledge;
  };

  std::vector<Strand> strands_;
  std::array<uint64_t, kMaxGpus> systemAcquires_{};
  std::shared_ptr<Knowledge> host_ = std::make_shared<Knowledge>();
};

}  // namespace hipshot::emulator::strict
