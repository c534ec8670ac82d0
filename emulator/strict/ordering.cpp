#include "strict/ordering.hpp"

#include <algorithm>

namespace hipshot::emulator::strict {
namespace {

void raise(uint64_t& number, uint64_t least) { number = std::max(number, least); }

}  // namespace

void Knowledge::join(const Knowledge& other) {
  if (strands_.size() < other.strands_.size()) strands_.resize(other.strands_.size());
  for (size_t strand = 0; strand < other.strands_.size(); ++strand) {
    Progress& mine = strands_[strand];
    const Progress& theirs = other.strands_[strand];
    if (theirs.finished == 0) continue;
    raise(mine.finished, theirs.finished);
    raise(mine.releasedToAgent, theirs.releasedToAgent);
    raise(mine.releasedToSystem, theirs.releasedToSystem);
    for (unsigned gpu = 0; gpu < kMaxGpus; ++gpu) {
      raise(mine.visibleOn[gpu], theirs.visibleOn[gpu]);
      raise(mine.inScalarCacheOf[gpu], theirs.inScalarCacheOf[gpu]);
    }
  }
}

Progress& Knowledge::edit(unsigned strand) {
  if (strands_.size() <= strand) strands_.resize(strand + 1);
  return strands_[strand];
}

// Strands are reused so that clocks stay short. Their numbers go on counting.
unsigned Ordering::addStrand(uint32_t cache) {
  const auto spare = std::ranges::find_if(
      strands_, [&](const Strand& strand) { return !strand.isInUse && strand.cache == cache; });
  const unsigned strand = spare - strands_.begin();
  if (spare == strands_.end()) strands_.push_back({cache});
  strands_[strand].isInUse = true;
  return strand;
}

// A fence acts on all of a GPU's caches, so it serves every strand of that GPU.
void Ordering::acquire(unsigned strand, hsa_fence_scope_t scope, bool emptiesScalarCache) {
  const uint32_t cache = cacheOf(strand);
  if (scope == HSA_FENCE_SCOPE_NONE || cache == kNoGpu) return;
  systemAcquires_[cache] += scope == HSA_FENCE_SCOPE_SYSTEM;
  std::vector<Progress>& known = knowledgeOf(strand).strands_;
  for (unsigned other = 0; other < known.size(); ++other) {
    Progress& progress = known[other];
    if (cacheOf(other) == cache) raise(progress.visibleOn[cache], progress.releasedToAgent);
    if (scope == HSA_FENCE_SCOPE_SYSTEM)
      raise(progress.visibleOn[cache], progress.releasedToSystem);
    if (emptiesScalarCache) progress.inScalarCacheOf[cache] = progress.visibleOn[cache];
  }
}

void Ordering::release(unsigned strand, hsa_fence_scope_t scope) {
  Knowledge& knowledge = knowledgeOf(strand);
  knowledge.edit(strand).finished = strands_[strand].begun;
  if (scope == HSA_FENCE_SCOPE_NONE) return;
  for (unsigned other = 0; other < knowledge.strands_.size(); ++other) {
    if (cacheOf(other) != cacheOf(strand)) continue;
    Progress& progress = knowledge.strands_[other];
    progress.releasedToAgent = progress.finished;
    if (scope == HSA_FENCE_SCOPE_SYSTEM) progress.releasedToSystem = progress.finished;
  }
}

// Machine code does not show the scope of every fence, so both sides are given the widest.
void Ordering::synchronize(unsigned strand, const Actor& writer) {
  Knowledge learnt = knowledgeOf(writer.strand);
  raise(learnt.edit(writer.strand).finished, writer.number);
  for (Progress& progress : learnt.strands_) {
    progress.releasedToAgent = progress.releasedToSystem = progress.finished;
    progress.visibleOn[cacheOf(strand)] = progress.inScalarCacheOf[cacheOf(strand)] =
        progress.finished;
  }
  knowledgeOf(strand).join(learnt);
}

void Ordering::tellHost(unsigned strand) {
  if (host_.use_count() > 1) host_ = std::make_shared<Knowledge>(*host_);
  host_->join(knowledgeOf(strand));
}

}  // namespace hipshot::emulator::strict
