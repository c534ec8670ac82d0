// Each load checks what it computes, prints its figures, and throws if something is wrong. Its size
// is the full one divided by `shrink`.

#pragma once

#include <cstddef>

namespace hipshot::load {

// These throw too if memory grows.
void launchOften(size_t shrink);
void updateOften(size_t shrink);
void keepManyExecs(size_t shrink);

void buildLongChain(size_t shrink);
void buildWideFan(size_t shrink);
void nestDeeply(size_t shrink);

void crowdTheQueues(size_t shrink);

}  // namespace hipshot::load
