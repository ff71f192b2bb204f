//===- Launch.cpp - One launch's operands, ready for its kernels ----------===//

#include "Kernels/Gemm/Emit/Launch.h"

#include "Builder/Scalars.h"
#include "Builder/Views.h"
#include "Codegen/Repack.h"
#include "Hardware/Sparsity.h"
#include "Kernels/Gemm/Checks.h"
#include "Kernels/Gemm/Emit/Repair.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::tensorcore;

FailureOr<Operands> Operands::prepare(ImplicitLocOpBuilder &b, ContractionOp op,
                                      const Problem &problem,
                                      const Schedule &schedule) {
  std::array<Value, 3> views;
  std::array<SmallVector<Value, 3>, 2> pieces;
  std::array<Value, 2> sources;
  auto prepareFactor = [&](Operand operand,
                           Value view) -> FailureOr<SmallVector<Value, 3>> {
    bool gathers = schedule.load == CopyKind::Gather;
    if (!gathers && schedule.mayRepack(operand))
      return repackIfNeeded(b, view, problem[operand],
                            problem.arithmetic.pieces);
    if (!gathers &&
        failed(emitRequire(b, hasAlignedRows(b, view),
                           "an operand's rows are not contiguous and "
                           "16-byte aligned, and it may not be repacked")))
      return failure();
    return SmallVector<Value, 3>{view};
  };
  for (Operand operand : {Operand::A, Operand::B}) {
    sources[int(operand)] = getRowView(
        b, op, problem, operand,
        problem.getOwn(operand) == Operand::A ? op.getA() : op.getB());
    auto prepared = prepareFactor(operand, sources[int(operand)]);
    if (failed(prepared))
      return failure();
    pieces[int(operand)] = *prepared;
    views[int(operand)] = prepared->front();
  }
  Value paired = op.getPairedB();
  if (paired) {
    auto prepared = prepareFactor(
        Operand::B, getRowView(b, op, problem, Operand::B, paired));
    if (failed(prepared))
      return failure();
    paired = prepared->front();
  }
  Value positions = op.getSparseA() ? op.getSparseA() : op.getSparseB();
  if (positions &&
      failed(emitRequire(b, hasAlignedRows(b, positions),
                         "the rows of a sparse operand's positions are not "
                         "contiguous and 16-byte aligned")))
    return failure();

  auto makeTwin = [&](Value array) {
    Twin twin{array, getRowView(b, op, problem, Operand::C, array),
              Int(b, 0, /*bits=*/1)};
    if (problem[Operand::C].aligned)
      twin.aligned =
          hasAlignedRows(b, twin.view) &
          (getSize(b, twin.view, -1) *
               getByteWidth(getElementTypeOrSelf(array)) % kVectorBytes ==
           0);
    return twin;
  };
  Twin c = makeTwin(op.getC());
  views[int(Operand::C)] = c.view;
  Operands all{b,      op,      problem,   schedule, views,
               pieces, sources, positions, paired,   c.aligned};
  for (Value input : getStagedInputs(op))
    all.inputs.push_back(input == c.array ? c : makeTwin(input));
  for (Value other : op.getAlso())
    all.others.push_back(makeTwin(other));
  return all;
}

Product::Product(const Operands &operands, Int m, Int n, Int k)
    : Operands(operands), shape{m.cast(32), n.cast(32)}, k(k.cast(32)),
      groups(b, 0) {
  if (schedule.swap)
    shape = shape.transpose();
  SmallVector<Value> arrays;
  if (needsRepair(op, problem))
    llvm::append_range(arrays, sources);
  if (problem[Operand::C].windowed) {
    arrays.push_back(views[int(Operand::C)]);
    for (auto [array, map] : op.getElementInputs())
      arrays.push_back(array);
    for (const Twin &input : inputs)
      arrays.push_back(input.view);
  }
  for (Value array : arrays)
    lastIndices[array] = llvm::map_to_vector(
        llvm::seq(cast<MemRefType>(array.getType()).getRank()),
        [&](int64_t dim) { return getSize(b, array, dim) - 1; });
}

void Product::buildStreams(function_ref<SmallVector<Value>(Operand)> window) {
  auto buildMap = [&](Value view, SharedTile box, Type element, Value usable,
                      ValueRange window) -> Value {
    return tile::TensorMapOp::create(
        b,
        tile::TensorMapType::get(b.getContext(),
                                 tile::BufferType::get(box, element)),
        view, usable, window);
  };
  bool byTMA = schedule.load == CopyKind::TMA;
  for (Operand operand : {Operand::A, Operand::B}) {
    const Matrix &matrix = problem[operand];
    Type element =
        getType(b.getContext(), byTMA && matrix.factor == ElementType::TF32
                                    ? matrix.factor
                                    : matrix.type);
    SharedTile tile = getSharedTile(problem, schedule, operand);
    SharedTile box = tile.getBox(schedule.getSharers(operand));
    tile.shape.row *= matrix.halves;
    for (Value view : pieces[int(operand)])
      streams.push_back({operand, view,
                         byTMA
                             ? buildMap(view, box, element, /*usable=*/{},
                                        matrix.windowed ? window(operand)
                                                        : SmallVector<Value>())
                             : Value(),
                         tile::BufferType::get(tile, element)});
    if (matrix.halves > 1)
      streams.back().pairedMap = buildMap(paired, box, element, {}, {});
  }
  if (positions) {
    SharedTile tile = getPositionsTile(schedule),
               box = tile.getBox(/*sharers=*/1);
    streams.append(
        schedule.tileK / sparsity::kBlockK,
        {std::nullopt, positions,
         byTMA ? buildMap(positions, box, b.getI32Type(), {}, {}) : Value(),
         tile::BufferType::get(tile, b.getI32Type())});
  }
  if (Value c = views[int(Operand::C)];
      schedule.store == CopyKind::TMA && schedule.splitK == 1)
    resultMap = buildMap(c, getSharedTile(problem, schedule, Operand::C),
                         getElementTypeOrSelf(c), alignedResult, {});
}

SmallVector<Value> Product::getResultViews() const {
  SmallVector<Value> all{views[int(Operand::C)]};
  for (const Twin &other : others)
    all.push_back(other.view);
  return all;
}

SmallVector<Value>
Product::buildElements(ValueRange sums, ArrayRef<Int> entry, BasicCoord<Int> at,
                       const DenseMap<Value, Value> &given) const {
  ContractionOp own = op;
  auto read = [&](Value array, AffineMap map) -> Value {
    SmallVector<Value> indices;
    const Twin *twin = llvm::find_if(
        inputs, [&](const Twin &input) { return input.array == array; });
    if (twin != inputs.end() && map.isIdentity()) {
      if (Value element = given.lookup(array))
        return element;
      indices = getIndices(Operand::C, entry, at);
      array = twin->view;
    } else {
      SmallVector<Value> point = getPoint(entry, at);
      for (unsigned dim : llvm::seq(map.getNumResults()))
        indices.push_back(
            point[point.size() - map.getNumDims() + map.getDimPosition(dim)]);
    }
    for (auto [dim, index] : llvm::enumerate(indices)) {
      index = Int(b, index).cast(64);
      // A pixel outside the image is not stored, but it is computed.
      if (problem[Operand::C].windowed)
        index = Int(b, index).min(lastIndices.at(array)[dim]);
    }
    return tile::GetOp::create(b, getElementTypeOrSelf(array), array, indices)
        .getResult(0);
  };
  return own.buildElements(b, sums, read, emitScalarOp);
}

std::string Product::getName(StringRef kind) const {
  Problem own = problem.orient(/*swap=*/false);
  auto spell = [&](Extent extent, StringRef letter) {
    return own.isStatic(extent) ? std::to_string(own.most.*extent)
                                : letter.str();
  };
  return llvm::formatv("{0}_{1}x{2}x{3}_{4}_tile{5}x{6}x{7}", kind,
                       spell(&Sizes::m, "M"), spell(&Sizes::n, "N"),
                       spell(&Sizes::k, "K"),
                       tensorcore::getName(own[Operand::A].source),
                       schedule.tile.row, schedule.tile.column, schedule.tileK);
}

MatrixProduct::MatrixProduct(const Operands &all)
    : Product(all, getExtent(all.b, all.op, all.problem, &Sizes::m),
              getExtent(all.b, all.op, all.problem, &Sizes::n),
              getExtent(all.b, all.op, all.problem, &Sizes::k)) {
  if (Value sizes = op.getGroups())
    groups = getSize(b, sizes, 0).cast(32);
  SmallVector<SmallVector<OperandDim>> loops = op.getLoops();
  if (!problem.foldsBatch)
    for (ArrayRef<OperandDim> loop : llvm::drop_end(loops, 3))
      batch.push_back(getLoopSize(b, loop).cast(32));
  buildStreams();
}

SmallVector<Value> MatrixProduct::getIndices(Operand operand,
                                             ArrayRef<Int> entry,
                                             BasicCoord<Int> at) const {
  ArrayRef<int64_t> sizes =
      cast<MemRefType>(views[int(operand)].getType()).getShape().drop_back(2);
  SmallVector<Value> indices;
  for (auto [dim, size] : llvm::enumerate(sizes))
    indices.push_back(size == 1 ? Int(b, 0)
                                : entry[entry.size() - sizes.size() + dim]);
  indices.append({at.row, at.column});
  return indices;
}
