// What the tests share with the module that they load.

#pragma once

// What the work-items of a launch saw of it.
struct Shape {
  unsigned workItems;
  unsigned blocks[3];
  unsigned firstBlockSize[3];
  unsigned lastBlockSize[3];
  unsigned extent[3];  // the greatest global index, plus one
};
