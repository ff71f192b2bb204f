//===- Attributes.cpp - Precision, schedule and target --------------------===//

#include "Dialect/TensorCore/IR/TensorCore.h"
#include "Hardware/SharedTile.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tensorcore;

#include "Dialect/TensorCore/IR/TensorCoreEnums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "Dialect/TensorCore/IR/TensorCoreAttrs.cpp.inc"

using ErrorFn = function_ref<InFlightDiagnostic()>;

void TensorCoreDialect::registerAttributes() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "Dialect/TensorCore/IR/TensorCoreAttrs.cpp.inc"
      >();
}

Attribute PrecisionAttr::parse(AsmParser &parser, Type) {
  SMLoc loc = parser.getCurrentLocation();
  StringRef word;
  if (parser.parseLess() || parser.parseKeyword(&word))
    return {};
  std::optional<PrecisionMode> mode = symbolizePrecisionMode(word);
  if (!mode && word != "multiply") {
    parser.emitError(loc, "expected 'high', 'medium', 'fast' or "
                          "'multiply = <type>, accumulate = <type>'");
    return {};
  }
  Type multiply, accumulate;
  if (!mode && (parser.parseEqual() || parser.parseType(multiply) ||
                parser.parseComma() || parser.parseKeyword("accumulate") ||
                parser.parseEqual() || parser.parseType(accumulate)))
    return {};
  int64_t pieces = 1, fold = 0;
  while (!mode && succeeded(parser.parseOptionalComma())) {
    bool isFold = succeeded(parser.parseOptionalKeyword("fold"));
    if ((!isFold && parser.parseKeyword("pieces", " or 'fold'")) ||
        parser.parseEqual() || parser.parseInteger(isFold ? fold : pieces))
      return {};
  }
  if (parser.parseGreater())
    return {};
  return parser.getChecked<PrecisionAttr>(loc, parser.getContext(), mode,
                                          multiply, accumulate, pieces, fold);
}

void PrecisionAttr::print(AsmPrinter &printer) const {
  if (getMode()) {
    printer << '<' << *getMode() << '>';
    return;
  }
  printer << "<multiply = " << getMultiply()
          << ", accumulate = " << getAccumulate();
  if (getPieces() > 1)
    printer << ", pieces = " << getPieces();
  if (getFold())
    printer << ", fold = " << getFold();
  printer << '>';
}

LogicalResult PrecisionAttr::verify(ErrorFn emitError,
                                    std::optional<PrecisionMode> mode,
                                    Type multiply, Type accumulate,
                                    int64_t pieces, int64_t fold) {
  if (mode ? multiply || accumulate : !multiply || !accumulate)
    return emitError() << "a precision is either a mode or two types";
  if (mode)
    return success();
  if (!getHardwareType(multiply) || multiply.isInteger(32))
    return emitError() << "no instruction multiplies " << multiply;
  if (accumulate != getAccumulatorType(multiply))
    return emitError() << "MMAs of " << multiply << " accumulate in "
                       << getAccumulatorType(multiply) << ", not "
                       << accumulate;
  if (pieces != 1 && (pieces != 3 || !multiply.isBF16() || !fold))
    return emitError() << "'pieces' is 1, or 3 of bf16 with a 'fold'";
  if (fold < 0 || fold > kMaxField || fold % 32 != 0 ||
      (fold && !accumulate.isF32()))
    return emitError() << "'fold' is a multiple of 32 up to " << kMaxField
                       << ", for f32 accumulators";
  return success();
}

static LogicalResult verifyField(ErrorFn emitError, StringRef name,
                                 std::optional<int64_t> value,
                                 int64_t min = 1) {
  if (value && (*value < min || *value > kMaxField))
    return emitError() << "'" << name << "' must be between " << min << " and "
                       << kMaxField << ", but is " << *value;
  return success();
}

static LogicalResult verifyField(ErrorFn emitError, StringRef name,
                                 DenseI64ArrayAttr values, int64_t size) {
  if (!values)
    return success();
  if (values.size() != size)
    return emitError() << "'" << name << "' must have " << size
                       << " entries, but has " << values.size();
  return success(llvm::all_of(values.asArrayRef(), [&](int64_t value) {
    return succeeded(verifyField(emitError, name, value));
  }));
}

LogicalResult
GeometryAttr::verify(ErrorFn emitError, DenseI64ArrayAttr strides,
                     DenseI64ArrayAttr dilations, DenseI64ArrayAttr before,
                     DenseI64ArrayAttr after, std::optional<int64_t> groups,
                     std::optional<DataOrder>, std::optional<FilterOrder>) {
  for (auto [name, list, min] : {std::tuple("strides", strides, 1),
                                 {"dilations", dilations, 1},
                                 {"padding", before, 0},
                                 {"padding_after", after, 0}})
    for (int64_t value : list ? list.asArrayRef() : ArrayRef<int64_t>())
      if (failed(verifyField(emitError, name, value, min)))
        return failure();
  return verifyField(emitError, "groups", groups);
}

LogicalResult ScheduleAttr::verify(
    ErrorFn emitError, std::optional<InstructionKind>, DenseI64ArrayAttr tile,
    DenseI64ArrayAttr warps, std::optional<Roles>,
    std::optional<int64_t> stages, DenseI64ArrayAttr cluster,
    std::optional<int64_t> raster, std::optional<bool>,
    std::optional<int64_t> splitK, std::optional<int64_t> streamK,
    std::optional<Reducer>, std::optional<CopyKind>, std::optional<Repack>,
    std::optional<CopyKind>, DenseI64ArrayAttr swizzles, std::optional<bool>) {
  if (failed(verifyField(emitError, "tile", tile, 3)) ||
      failed(verifyField(emitError, "warps", warps, 2)) ||
      failed(verifyField(emitError, "stages", stages)) ||
      failed(verifyField(emitError, "cluster", cluster, 2)) ||
      failed(verifyField(emitError, "raster", raster)) ||
      failed(verifyField(emitError, "split_k", splitK)) ||
      (streamK != 0 && failed(verifyField(emitError, "stream_k", streamK))) ||
      failed(verifyField(emitError, "swizzles", swizzles, 3)))
    return failure();
  if (splitK > 1 && streamK > 0)
    return emitError() << "'split_k' and 'stream_k' exclude each other";
  if (swizzles)
    for (int64_t swizzle : swizzles.asArrayRef())
      if (!llvm::is_contained(kSwizzles, swizzle))
        return emitError() << "a swizzle is 16, 32, 64 or 128 bytes, not "
                           << swizzle;
  return success();
}

static LogicalResult verifyRange(ErrorFn emitError, ArrayRef<int64_t> ends) {
  if (ends.size() != 2 || ends[0] < 0 || ends[0] > ends[1])
    return emitError() << "a range is a least and a greatest size, not ["
                       << ends << "]";
  return success();
}

LogicalResult RangeAttr::verify(ErrorFn emitError, int64_t, int64_t min,
                                int64_t max) {
  return verifyRange(emitError, {min, max});
}

LogicalResult BoundsAttr::verify(ErrorFn emitError, DenseI64ArrayAttr batch,
                                 DenseI64ArrayAttr m, DenseI64ArrayAttr n,
                                 DenseI64ArrayAttr k) {
  for (DenseI64ArrayAttr ends : {batch, m, n, k})
    if (ends && failed(verifyRange(emitError, ends)))
      return failure();
  return success();
}

LogicalResult TargetAttr::verify(ErrorFn emitError, StringRef chip,
                                 std::optional<int64_t> smCount,
                                 std::optional<int64_t> l2KiB,
                                 std::optional<int64_t> clockMHz,
                                 std::optional<int64_t> memoryGBps,
                                 std::optional<int64_t> flopsPerCycle) {
  if (llvm::Error error = findChip(chip).takeError())
    return emitError() << llvm::toString(std::move(error));
  if (l2KiB && *l2KiB < 1)
    return emitError() << "'l2_kib' must be positive";
  return success(
      succeeded(verifyField(emitError, "sm_count", smCount)) &&
      succeeded(verifyField(emitError, "clock_mhz", clockMHz)) &&
      succeeded(verifyField(emitError, "memory_gbps", memoryGBps)) &&
      succeeded(verifyField(emitError, "flops_per_cycle", flopsPerCycle)));
}
