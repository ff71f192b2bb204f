//===- Checks.cpp - What the host checks before a product -----------------===//

#include "Kernels/Gemm/Checks.h"

#include "Builder/Views.h"
#include "Dialect/Tile/IR/Tile.h"

using namespace mlir;
using namespace mlir::tensorcore;

static std::string getArrayName(ContractionOp op, Value array) {
  return array == op.getC()         ? "outs"
         : array == op.getA()       ? "a"
         : array == op.getB()       ? "b"
         : array == op.getPairedB() ? "paired_b"
         : array == op.getGroups()  ? "groups"
         : array == op.getScaleA()  ? "scale_a"
         : array == op.getScaleB()  ? "scale_b"
                                    : "an extra";
}

LogicalResult tensorcore::checkGeometry(ImplicitLocOpBuilder &b,
                                        const Convolution &conv) {
  bool ok = true;
  for (auto [index, axis] : llvm::enumerate(conv.axes)) {
    auto get = [&, index = int64_t(index)](Convolution::Role role) {
      return getSize(b, conv.arrays[role], conv.getDim(role, 1 + index).dim);
    };
    Int image = get(Convolution::Image), output = get(Convolution::Output);
    Int least = image.like(std::max<int64_t>(0, axis.getMinImageSize()));
    Int windows = (image - axis.getMinImageSize()) / axis.stride + 1;
    std::string along = "along spatial axis " + std::to_string(index);
    ok &= succeeded(emitRequire(
        b, (least <= image) & (image <= kMaxSide),
        along + " the image has {} pixels, but must have from {} to 2^30",
        {image, least}));
    ok &= succeeded(emitRequire(
        b, output == windows,
        along + " an image of {} pixels gives an output of {}, not {}",
        {image, windows, output}));
  }
  return success(ok);
}

LogicalResult tensorcore::checkSizes(ImplicitLocOpBuilder &b, ContractionOp op,
                                     const Problem &problem) {
  SmallVector<SmallVector<OperandDim>> loops = op.getSharedSizes();
  std::optional<Convolution> conv = Convolution::get(op);
  SmallVector<StringRef> names(cast<ShapedType>(op.getC().getType()).getRank() -
                                   (conv ? 0 : 2),
                               conv ? "a size" : "a batch size");
  if (conv)
    names.push_back("the batch");
  else
    names.append({"M", "N", "K"});
  if (op.getGroups())
    names.push_back("the number of groups");

  bool ok = !conv || succeeded(checkGeometry(b, *conv));
  for (auto [loop, name] : llvm::zip_equal(loops, names))
    ok &= succeeded(checkSameSize(
        b, loop, name, [&](Value array) { return getArrayName(op, array); }));
  for (unsigned factor : {0, 1}) {
    auto [scales, extent] = op.getBlockScales(factor);
    if (!scales)
      continue;
    Int rows = getLoopSize(b, loops.end()[int(factor) - 3]).divideCeil(extent);
    Int blocks = getLoopSize(b, loops.back()).divideCeil(kScaleBlockK);
    Int has[] = {getSize(b, scales, 0), getSize(b, scales, 1)};
    ok &= succeeded(emitRequire(b, (has[0] == rows) & (has[1] == blocks),
                                getArrayName(op, scales) +
                                    " is {}x{}, but there are {}x{} blocks",
                                {has[0], has[1], rows, blocks}));
  }
  if (Value groups = op.getGroups()) {
    Int count = getSize(b, groups, 0);
    ok &= succeeded(emitRequire(b, count <= kMaxSide,
                                "there are {} groups, and the limit is 2^30",
                                count));
  }
  for (auto [extent, name] :
       llvm::zip_equal(kExtents, std::array{"the batch", "M", "N", "K"})) {
    Int size = getExtent(b, op, problem, extent);
    Int least = size.like(problem.least.*extent),
        most = size.like(problem.most.*extent);
    ok &=
        succeeded(emitRequire(b, size - least <= most - least,
                              name + Twine(" is {}, but must be from {} to {}"),
                              {size, least, most}));
  }
  return success(ok);
}
