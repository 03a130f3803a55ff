#pragma once

// What a kernel that was compiled for the host can see of the block that it runs in.
struct SimulatedBlock {
  struct Index {
    unsigned x;
  };

  Index thread, block, threads;
  void (*wait_for_block)();
  float (*exchange)(float value, int lane_difference, int width);
};
