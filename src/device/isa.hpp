#pragma once

#include <hsa/hsa.h>

#include <string>

namespace hipshot::device {

// A GPU's instruction set.
struct Isa {
  std::string name;       // as in "amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-"
  std::string target;     // "gfx90a:sramecc+:xnack-"
  std::string processor;  // "gfx90a"
  int major = 0;          // 9
  int minor = 0;          // 0
  int stepping = 0;       // 10

  static Isa parse(std::string name);
  static Isa of(hsa_agent_t gpu);

  bool isAtLeast(int leastMajor, int leastMinor) const {
    return major != leastMajor ? major > leastMajor : minor >= leastMinor;
  }
};

}  // namespace hipshot::device
