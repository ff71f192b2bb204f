//===- Stages.cpp - The order of the passes -------------------------------===//

#include "Pipeline/Stages.h"

#include "Conversion/Passes.h"
#include "Dialect/Host/Transforms/Passes.h"
#include "Dialect/Tile/Transforms/Passes.h"
#include "Kernels/Passes.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;
using namespace mlir::tensorcore;

void tensorcore::buildBufferizationStage(OpPassManager &passes,
                                         const PipelineOptions &options) {
  passes.addPass(createSetTargetPass(
      {options.chip ? options.chip->name.str() : "", options.card.smCount,
       options.card.l2KiB, options.card.clockMHz, options.card.memoryGBps,
       options.card.flopsPerCycle}));
  // By default the inliner canonicalizes, and nothing may fold this early.
  passes.addPass(createInlinerPass({}, /*defaultPipelineBuilder=*/nullptr));
  passes.addPass(createSymbolDCEPass());
  passes.addPass(createLowerTosaPass());
  passes.addPass(createImportPass());
  passes.addPass(createNormalizePass());
  passes.addPass(createDecomposePass());
  passes.addPass(createLinalgToTensorCorePass());
  passes.addPass(createSimplifyPass());
  if (options.mixesPrecision())
    passes.addPass(createMixPrecisionPass({options.preferredType}));
  if (options.fuse)
    passes.addPass(createFusePass(
        {/*contractionsOnly=*/false, /*selectedOnly=*/false,
         /*attention=*/options.preset != Preset::HPC, options.batchInvariant}));
  if (options.preset != Preset::HPC)
    passes.addPass(createRelaxMathPass());
  // Strides, which steer the layouts, exist only after bufferization.
  passes.addPass(createBufferizePass());
  if (options.fuse)
    passes.addPass(createAbsorbViewsPass());
  if (options.sparsity.value_or(options.preset == Preset::AI))
    passes.addPass(createCompressConstantsPass());
  if (options.fp8 || options.fp8History)
    passes.addPass(
        createQuantizeFP8Pass({options.fp8History, options.batchInvariant}));
  passes.addPass(createExpandOpsPass());
  passes.addPass(createResolvePrecisionPass(
      {options.getPrecision(), options.preferredType}));
  if (options.fuse) {
    passes.addPass(createPairGemmsPass(
        {options.workspaceLimit, options.batchInvariant, options.calibration}));
    passes.addPass(createPadRowsPass());
    passes.addPass(createMergeSiblingsPass(
        {options.workspaceLimit, options.batchInvariant, options.calibration}));
    passes.addPass(createFuseRowsPass({options.batchInvariant}));
    passes.addPass(createMergeLaunchesPass());
  }
}

void tensorcore::buildVariantStage(OpPassManager &passes,
                                   const PipelineOptions &options) {
  passes.addPass(createLayOutConvolutionsPass(
      {options.workspaceLimit, options.batchInvariant}));
  // Filters that are packed in one launch take their workspace at once.
  if (options.fuse && options.workspaceLimit == INT64_MAX)
    passes.addPass(createMergeLaunchesPass());
  passes.addPass(createSelectVariantsPass(
      {options.workspaceLimit, options.batchInvariant, options.calibration,
       options.isDeterministic() ? "" : options.tuningDatabase, options.gpu}));
  passes.addPass(createSelectInstructionPass({options.minMatrixSize,
                                              options.requireTensorCores,
                                              options.batchInvariant}));
}

void tensorcore::buildSchedulingStage(OpPassManager &passes,
                                      const PipelineOptions &options) {
  if (!options.isDeterministic())
    passes.addPass(createApplyTuningPass(
        {options.tuningDatabase, options.gpu, options.objective,
         options.workspaceLimit, options.batchInvariant}));
  if (options.fuse)
    passes.addPass(createRecomputeRowsPass(
        {options.workspaceLimit, options.batchInvariant, options.calibration}));
  passes.addPass(createSelectTilesPass(
      {options.workspaceLimit, options.batchInvariant, options.calibration}));
  passes.addPass(createSelectLayoutsPass());
}

void tensorcore::buildLoweringStage(OpPassManager &passes,
                                    const PipelineOptions &options) {
  passes.addPass(createTensorCoreToTilePass());
  passes.addPass(host::createShareLaunchesPass());
  passes.addPass(
      createLinalgToTilePass({options.workspaceLimit, options.batchInvariant}));
  passes.addPass(tile::createOverlapLaunchesPass());
  passes.addPass(host::createPlanTemporariesPass());
  passes.addPass(tile::createLowerPipelinesPass());
  passes.addPass(tile::createAllocateSharedMemoryPass());
  passes.addPass(createTileToNVVMPass());
}

void tensorcore::buildStages(OpPassManager &passes,
                             const PipelineOptions &options) {
  buildBufferizationStage(passes, options);
  buildVariantStage(passes, options);
  buildSchedulingStage(passes, options);
  buildLoweringStage(passes, options);
}
