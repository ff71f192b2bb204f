//===- ExpandPTX.cpp - Inline PTX, all in one place -----------------------===//

#include "mlir/Conversion/NVVMToLLVM/NVVMToLLVM.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"
#include "tensorcore/Dialect/Tile/IR/Registers.h"
#include "tensorcore/Dialect/Tile/IR/Tile.h"
#include "tensorcore/Dialect/Tile/Transforms/Passes.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::tensorcore::tile {
#define GEN_PASS_DEF_EXPANDPTXPASS
#include "tensorcore/Dialect/Tile/Transforms/Passes.h.inc"
} // namespace mlir::tensorcore::tile

using namespace mlir;
using namespace mlir::tensorcore;
using namespace mlir::tensorcore::tile;

/// Replaces `op` by PTX that updates the accumulator in place. Its n registers
/// are $0 to $(n-1), and `inputs` start at $(2n).
template <typename OpType>
static LogicalResult replaceWithPTX(PatternRewriter &rewriter, OpType op,
                                    StringRef ptx, ValueRange inputs = {},
                                    StringRef inputConstraints = "") {
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  SmallVector<Value> operands = unpackRegisters(b, op.getAccumulator());
  std::string constraints;
  for (size_t i = 0; i < operands.size(); ++i)
    constraints += "=f,";
  for (size_t i = 0; i < operands.size(); ++i)
    constraints += std::to_string(i) + ",";
  constraints += (inputConstraints + "~{memory}").str();
  llvm::append_range(operands, inputs);
  rewriter.replaceOpWithNewOp<LLVM::InlineAsmOp>(
      op, op.getType(), operands, ptx, constraints, /*has_side_effects=*/true,
      /*is_align_stack=*/false, LLVM::TailCallKind::None,
      LLVM::AsmDialectAttr(), ArrayAttr());
  return success();
}

static LogicalResult expandWgmma(WgmmaOp op, PatternRewriter &rewriter) {
  size_t count = op.getResult().getType().getBody().size();
  auto names = llvm::map_range(
      llvm::seq(count), [](size_t i) { return "$" + std::to_string(i); });
  std::string ptx = llvm::formatv(
      "wgmma.mma_async.sync.aligned.m64n{0}k16.f32.{1}.{1} {2}, ${3}, ${4}, "
      "${5}, 1, 1, {6}, {7};",
      2 * count, op.getElementType(), "{" + llvm::join(names, ", ") + "}",
      2 * count, 2 * count + 1, 2 * count + 2, int(op.getTransposeA()),
      int(op.getTransposeB()));
  return replaceWithPTX(rewriter, op, ptx,
                        {op.getA(), op.getB(), op.getAccumulate()}, "l,l,b,");
}

static LogicalResult expandFence(WgmmaFenceOp op, PatternRewriter &rewriter) {
  return replaceWithPTX(rewriter, op, "wgmma.fence.sync.aligned;");
}

static LogicalResult expandWait(WgmmaWaitOp op, PatternRewriter &rewriter) {
  return replaceWithPTX(
      rewriter, op,
      llvm::formatv("wgmma.wait_group.sync.aligned {0};", op.getPending())
          .str());
}

namespace {
struct ExpandPTX : tile::impl::ExpandPTXPassBase<ExpandPTX> {
  void runOnOperation() override {
    RewritePatternSet list(&getContext());
    list.add(expandWgmma).add(expandFence).add(expandWait);
    populateNVVMToLLVMConversionPatterns(list);
    FrozenRewritePatternSet patterns(std::move(list));
    getOperation().walk([&](FunctionOpInterface function) {
      if (getKernelAttr(function))
        walkAndApplyPatterns(function, patterns);
    });
  }
};
} // namespace
