//===- Schedule.cpp - Schedules, complete and in part ---------------------===//

#include "Schedule/Schedule.h"

using namespace mlir;
using namespace mlir::tensorcore;

int64_t Schedule::getResidentClusters(const Card &card) const {
  int64_t sms = card.smCount;
  // A cluster lies in one group of SMs, and groups come in multiples of two.
  // Most have 16 or 18, so sizes from 5 to 7 leave the most SMs over.
  if (int64_t size = getLaunchClusterSize(); size > 2)
    sms = llvm::alignDown(sms - sms / (size % 4 == 0 ? 11
                                       : size == 3   ? 9
                                                     : 5),
                          size);
  return std::max<int64_t>(1, sms * blocksPerSM / getClusterSize());
}

Overrides::Overrides(ScheduleAttr attr) {
  if (!attr)
    return;
  auto list = [](DenseI64ArrayAttr values) {
    return values ? values.asArrayRef() : ArrayRef<int64_t>();
  };
  instruction = attr.getInstruction();
  tile.assign(list(attr.getTile()));
  warps.assign(list(attr.getWarps()));
  roles = attr.getRoles();
  stages = attr.getStages();
  cluster.assign(list(attr.getCluster()));
  raster = attr.getRaster();
  swap = attr.getSwap();
  splitK = attr.getSplitK();
  streamK = attr.getStreamK();
  reducer = attr.getReducer();
  load = attr.getLoad();
  repack = attr.getRepack();
  store = attr.getStore();
  swizzles.assign(list(attr.getSwizzles()));
  classify = attr.getClassify();
}

ScheduleAttr Overrides::getAttr(MLIRContext *context) const {
  auto list = [&](ArrayRef<int64_t> values) {
    return values.empty() ? DenseI64ArrayAttr()
                          : DenseI64ArrayAttr::get(context, values);
  };
  return ScheduleAttr::get(context, instruction, list(tile), list(warps), roles,
                           stages, list(cluster), raster, swap, splitK, streamK,
                           reducer, load, repack, store, list(swizzles),
                           classify);
}

Schedule Overrides::getSchedule(const Mma &mma) const {
  Schedule s{&mma,   {tile[0], tile[1]}, tile[2], {warps[0], warps[1]}, *roles,
             *stages};
  if (!cluster.empty())
    s.cluster = {cluster[0], cluster[1]};
  s.raster = raster.value_or(s.raster);
  s.swap = swap.value_or(s.swap);
  s.splitK = splitK.value_or(s.splitK);
  s.streamK = streamK.value_or(s.streamK);
  s.reducer = reducer.value_or(s.reducer);
  s.load = load.value_or(s.load);
  s.store = store.value_or(s.store);
  s.repack = repack.value_or(s.repack);
  s.classify = classify.value_or(s.classify);
  llvm::copy(swizzles, s.swizzles.begin());
  return s;
}
