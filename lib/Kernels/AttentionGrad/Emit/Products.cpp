//===- Products.cpp - The five GEMMs of a step ----------------------------===//

#include "Kernels/AttentionGrad/Emit/Products.h"
#include "Builder/Scalars.h"
#include "Dialect/TensorCore/IR/Dropout.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::attention_grad;
using namespace mlir::tensorcore::tile;

Products::Products(const Launch &launch)
    : launch(launch), b(launch.b), config(launch.config),
      keyGemm(config.getKeyGemm()), queryGemm(config.getQueryGemm()),
      ofKeys(b, keyGemm), ofQueries(b, queryGemm),
      epilogue(b, launch.resources, launch.results[0].array,
               launch.results[0].map ? launch.results[0].map
                                     : launch.results[1].map) {
  epilogue.clipped = launch.op.getKeyOffsets() != nullptr;
  int64_t count = config.countWeightsTiles();
  Value all = allocateBuffers(b, count, config.getWeightsTile(),
                              launch.problem.element);
  shared = {IndexOp::create(b, all, Int(b, 0)),
            IndexOp::create(b, all, Int(b, count - 1))};
}

/// A null `accumulator` stands for zeros. B is a buffer, and A may be one.
Value Products::multiply(const MmaEmitter &mma, MmaOperands operands,
                         int64_t depth, FragmentType type,
                         Value accumulator) const {
  if (config.mma->readsShared()) {
    operands.depth = depth;
    return mma.issue(operands,
                     accumulator ? accumulator : UndefinedOp::create(b, type),
                     Int(b, accumulator != nullptr, /*bits=*/1));
  }
  auto read = [&](bool isA, Value buffer, int64_t k, bool transposed) -> Value {
    return ReadOp::create(
        b,
        mma.getOperandType(isA, isA ? type.getRows() : type.getColumns(),
                           launch.problem.element),
        buffer, k, transposed);
  };
  accumulator = accumulator ? accumulator : ZerosOp::create(b, type);
  int64_t kBlock = config.mma->getKBlock();
  for (int64_t k = 0; k < depth; k += kBlock) {
    Value a = isa<BufferType>(operands.a[0].getType())
                  ? read(/*isA=*/true, operands.a[0], k, operands.aMNMajor)
                  : operands.a[k / kBlock];
    accumulator =
        mma.issue({{a}, read(/*isA=*/false, operands.b, k, operands.bMNMajor)},
                  accumulator);
  }
  return accumulator;
}

Value Products::issueScores(Input input, Value keys, Value queries) const {
  return multiply(ofKeys, {{keys}, queries},
                  input == Q ? launch.problem.headSize
                             : launch.problem.valueSize,
                  ofKeys.getAccumulatorType(config.tile.row), {});
}

void Products::share(const Weights &weights) const {
  auto write = [&](const Fragment &wide, Value buffer) {
    Fragment narrow = wide.map([&](Value x, size_t) {
      return convertFloat(b, x, launch.problem.element);
    });
    WriteFragmentOp::create(b, narrow.pack(), buffer);
  };
  write(weights.dS, shared[0]);
  if (readsShared())
    write(weights.p, shared[1]);
}

Value Products::clearGradient(Input input) const {
  return ZerosOp::create(b,
                         ofKeys.getAccumulatorType(config.getChannels(input)));
}

SmallVector<Value, 1> Products::getOperand(Input input,
                                           const Weights &weights) const {
  if (readsShared())
    return {shared[input == DO]};
  return SmallVector<Value, 1>(
      (input == Q ? weights.dS : weights.p)
          .toOperand(ofKeys.getOperandType(/*isA=*/true, config.tile.column,
                                           launch.problem.element),
                     Int(b, 0)));
}

Value Products::issueGradient(ArrayRef<Value> operand, Value queries,
                              Value gradient) const {
  return multiply(ofKeys,
                  {SmallVector<Value, 1>(operand), queries, /*k=*/0,
                   /*aMNMajor=*/false, /*bMNMajor=*/true},
                  config.tile.row, cast<FragmentType>(gradient.getType()),
                  gradient);
}

Value Products::issueSums(Value keys) const {
  return multiply(
      ofQueries,
      {{keys}, shared[0], /*k=*/0, /*aMNMajor=*/true, /*bMNMajor=*/true},
      config.tile.column, ofQueries.getAccumulatorType(config.tile.row), {});
}

void Products::store(const KeyTile &tile, Value dK, Value dV) const {
  const Problem &problem = launch.problem;
  const Attention::Span &keys = tile.sequence.keys;
  SmallVector<Int> at =
      launch.geometry.locateKey(tile.sequence, tile.keyHead, tile.firstKey);
  at[0] = at[0] + tile.part * launch.geometry.pages;
  auto write = [&](const Result &result, Value gradient, int64_t channels,
                   Value factor) {
    launch.flagIfSpoiled(Fragment::unpack(b, gradient).elements);
    auto round = [&](const Subtile &subtile) -> SmallVector<Fragment, 1> {
      return {subtile.accumulators[0].map([&](Value x, size_t) {
        return convertFloat(b, factor ? Real(b, x) * Real(b, factor) : x,
                            getElementTypeOrSelf(result.array.view));
      })};
    };
    epilogue.withResult(result.array, result.map)
        .store(gradient, {{at[0], at[1], at[2], Int(b, 0)}},
               {keys.first + keys.room, Int(b, channels)}, round);
    // A store that TMA does not make would not wait for the staging buffer.
    if (launch.results[0].array.aligned.getConstant() != 1 ||
        launch.results[1].array.aligned.getConstant() != 1) {
      epilogue.finish();
      SyncWarpOp::create(b);
    }
  };
  Value rate = problem.op.getDropout();
  write(launch.results[1], dV, problem.valueSize,
        rate ? Value(Dropout::getFactor({b, rate})) : Value());
  write(launch.results[0], dK, problem.headSize, problem.buildScale(b));
}
