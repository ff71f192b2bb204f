//===- GridDependency.cpp - Programmatic dependent launch -----------------===//

#include "Simulator/Decoder.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::sim;

static void waitForEarlierWork(Thread &thread) {
  if (!thread.isEarly)
    return;
  ThreadBlock &block = *thread.block;
  Cluster &cluster = block.cluster;
  Stream &stream = cluster.launch.stream;
  // The delay lets another thread of the block release dependents first. It
  // costs a switch, so it is skipped once it can change nothing.
  if (!block.hasReleasedDependents && !stream.holdsDependents)
    cluster.waitForEarlierWork(thread);
  thread.isEarly = false;
  stream.hasWaited = true;
  stream.holdsDependents |= !block.hasReleasedDependents;
}

static Behavior decodeGridDependency(NVVM::GriddepcontrolOp op, Decoder &) {
  if (op.getKind() == NVVM::GridDepActionKind::wait)
    return waitForEarlierWork;
  return [](Thread &thread) { thread.block->hasReleasedDependents = true; };
}

void sim::addGridDependencyInstructions(InstructionSet &set) {
  set.add(90, decodeGridDependency);
}
