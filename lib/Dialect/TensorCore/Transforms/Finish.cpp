//===- Finish.cpp - From a contraction's sums to its result ---------------===//

#include "tensorcore/Dialect/TensorCore/Transforms/Finish.h"

#include "tensorcore/Support/Scalars.h"

using namespace mlir;
using namespace mlir::tensorcore;
using utils::IteratorType;

linalg::GenericOp
tensorcore::buildFinish(ImplicitLocOpBuilder &outer, ContractionOp op,
                        Value sum,
                        function_ref<Value(ImplicitLocOpBuilder &)> only) {
  int64_t rank = cast<ShapedType>(op.getC().getType()).getRank();
  SmallVector<Value> inputs(op.getExtras());
  SmallVector<AffineMap> maps;
  if (ArrayAttr extraMaps = op.getExtraMapsAttr())
    llvm::append_range(maps, extraMaps.getAsValueRange<AffineMapAttr>());
  if (sum) {
    inputs.insert(inputs.begin(), sum);
    maps.insert(maps.begin(), outer.getMultiDimIdentityMap(rank));
  }
  maps.push_back(outer.getMultiDimIdentityMap(rank));

  auto body = [&](OpBuilder &nested, Location loc, ValueRange args) {
    ImplicitLocOpBuilder b(loc, nested);
    auto read = [&](Value array, AffineMap map) -> Value {
      for (auto [input, itsMap, element] : llvm::zip(inputs, maps, args))
        if (input == array && itsMap == map)
          return element;
      return args.back();
    };
    Value total =
        sum ? args.front() : arith::ConstantOp::create(b, b.getF32FloatAttr(0));
    Value element =
        op.onlyRounds()
            ? convertFloat(b, total, args.back().getType())
            : op.buildElement(b, convertFloat(b, total, b.getF32Type()), read);
    if (only)
      element = arith::SelectOp::create(b, only(b), element, args.back());
    linalg::YieldOp::create(b, element);
  };
  return linalg::GenericOp::create(
      outer, op->getResultTypes(), inputs, op.getC(), maps,
      SmallVector<IteratorType>(rank, IteratorType::parallel), body);
}
