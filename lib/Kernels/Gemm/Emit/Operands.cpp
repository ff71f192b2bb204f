//===- Operands.cpp - A launch's operands, ready for its kernels ----------===//

#include "Analysis/Alignment.h"
#include "Builder/Views.h"
#include "Codegen/Repack.h"
#include "Dialect/Host/IR/Host.h"
#include "Dialect/TensorCore/IR/Epilogue.h"
#include "Kernels/Gemm/Emit/Launch.h"
#include "Kernels/Simt/Recomputation.h"
#include "Schedule/Siblings.h"

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::gemm;

/// The terms of `view`, in the form that the loads need.
static FailureOr<SmallVector<Value, 3>> prepareInput(ImplicitLocOpBuilder &b,
                                                     const Config &c,
                                                     Operand operand,
                                                     Value view) {
  const InputMatrix &matrix = c.problem[operand];
  if (c.load == CopyKind::Gather)
    return {{view}};
  if (c.mayRepack(operand) && matrix.converts())
    return convertRows(b, view, getType(b.getContext(), matrix.type),
                       c.problem.arithmetic.terms);
  if (c.mayRepack(operand))
    return {{matrix.aligned ? ensureAligned(b, view) : repack(b, view)}};
  if (failed(emitRequire(b, hasAlignedRows(b, view),
                         "an operand's rows are not contiguous and "
                         "16-byte aligned, and it may not be repacked")))
    return failure();
  return {{view}};
}

FailureOr<Operands> Operands::prepare(ImplicitLocOpBuilder &b,
                                      const ContractionFamily &family,
                                      const Config &config,
                                      const Operands *first) {
  ContractionOp op = family.contraction;
  const Problem &problem = config.problem;
  Operands all{b, op, config, Int(b, 0, /*bits=*/1)};
  for (Operand operand : kInputs) {
    int index = int(operand);
    if (first && problem.getOwn(operand) == Operand::A) {
      all.sources[index] = first->sources[index];
      all.terms[index] = first->terms[index];
      all.views[index] = first->views[index];
      continue;
    }
    all.sources[index] = family.getRowView(
        b, problem, operand, op->getOperand(int(problem.getOwn(operand))));
    auto terms = prepareInput(b, config, operand, all.sources[index]);
    if (failed(terms))
      return failure();
    all.terms[index] = *terms;
    all.views[index] = terms->front();
  }
  if (problem.recomputed && !first) {
    auto rows = simt::Recomputation::prepare(b, getRecomputed(op), op.getA(),
                                             config.getRunLength());
    if (failed(rows))
      return failure();
    all.rows = std::move(*rows);
  }
  if (Value paired = op.getPairedB()) {
    auto terms =
        prepareInput(b, config, Operand::B,
                     family.getRowView(b, problem, Operand::B, paired));
    if (failed(terms))
      return failure();
    all.secondB = terms->front();
  }
  all.metadata = op.getSparseA() ? op.getSparseA() : op.getSparseB();
  if (all.metadata &&
      failed(emitRequire(b, hasAlignedRows(b, all.metadata),
                         "the rows of a sparse operand's metadata are not "
                         "contiguous and 16-byte aligned")))
    return failure();

  auto describe = [&](Value array) {
    Aux aux{{family.getRowView(b, problem, Operand::C, array),
             Int(b, 0, /*bits=*/1)},
            array};
    if (problem.result.aligned)
      aux.aligned = hasAlignedRows(b, aux.view) &
                    (getSize(b, aux.view, -1) *
                         getStoredBytes(array.getType()) % kVectorBytes ==
                     0);
    return aux;
  };
  Aux c = describe(op.getC());
  all.views[int(Operand::C)] = c.view;
  all.alignedResult = c.aligned;
  for (Value input : getStagedInputs(op))
    all.auxInputs.push_back(input == c.array ? c : describe(input));
  SmallVector<Value> outputs = selectFullOutputs(op, op.getDestinations());
  for (Value output : llvm::drop_begin(outputs))
    all.auxOutputs.push_back(describe(output));
  return all;
}

Launch::Launch(const Operands &operands, function_ref<Int(Extent)> emitExtent)
    : Operands(operands),
      shape{{},
            {emitExtent(&Sizes::m).cast(32), emitExtent(&Sizes::n).cast(32)},
            emitExtent(&Sizes::k).cast(32),
            /*groupSizes=*/{},
            Int(b, 0)} {
  if (config.swap)
    shape.size = shape.size.transpose();
  SmallVector<Value> arrays;
  if (needsRepair())
    llvm::append_range(arrays, sources);
  if (Value scattered = getScattered(op))
    arrays.push_back(scattered);
  if (problem.result.im2col) {
    arrays.push_back(views[int(Operand::C)]);
    for (auto [array, map] : op.getElementInputs())
      arrays.push_back(array);
    for (const Aux &input : auxInputs)
      arrays.push_back(input.view);
  }
  for (Value array : arrays)
    lastIndices[array] = llvm::map_to_vector(
        llvm::seq(cast<MemRefType>(array.getType()).getRank()),
        [&](int64_t dim) { return getSize(b, array, dim) - 1; });
}

void Launch::buildLoaders(function_ref<SmallVector<Value>(Operand)> window) {
  bool byTMA = config.load == CopyKind::TMA;
  for (const Stream &stream : config.getLoadedStreams()) {
    // The blocks of metadata differ only in their addresses.
    if (stream.name == kMetadataStream) {
      loaders.push_back(stream.index ? loaders.back()
                                     : OperandLoader(b, stream, config.load,
                                                     metadata, b.getI32Type()));
      continue;
    }
    Operand operand = getOperand(stream);
    const InputMatrix &matrix = problem[operand];
    SmallVector<Value> own{terms[int(operand)][stream.index]};
    if (matrix.count > 1)
      own.push_back(secondB);
    bool rounds = byTMA && matrix.mmaType == ElementType::TF32;
    loaders.emplace_back(
        b, stream, config.load, own,
        getType(b.getContext(), rounds ? matrix.mmaType : matrix.type),
        config.getMulticast(operand),
        byTMA && matrix.im2col ? window(operand) : SmallVector<Value>());
  }
  if (Value c = views[int(Operand::C)];
      config.store == CopyKind::TMA && !config.leavesResultToKernel())
    resultMap =
        emitTensorMap(b, c,
                      tile::BufferType::get(config.getSharedTile(Operand::C),
                                            getElementTypeOrSelf(c)),
                      alignedResult);
}

TileAddress Launch::getTileAddress(Operand operand, ArrayRef<Int> batch,
                                   BasicCoord<Int> at) const {
  if (!problem.get(operand).im2col)
    return {getIndices(operand, batch, at)};
  return {{at.row, at.column}, [=](BasicCoord<Int> coord) {
            return operand != Operand::C && config.load == CopyKind::TMA
                       ? getCoordinates(operand, batch, coord)
                       : getIndices(operand, batch, coord);
          }};
}
