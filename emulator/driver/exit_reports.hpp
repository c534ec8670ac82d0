// What the emulator says when its process exits.
#pragma once

#include "driver/driver.hpp"

namespace hipshot::emulator {

void printStatsAtExit(Driver& driver);
// Turns success into a failing exit status if findings of strict mode are left.
void failOnFindingsAtExit(Driver& driver);

}  // namespace hipshot::emulator
