//===- Stages.h - The order of the passes ---------------------------------===//

#ifndef TENSORCORE_PIPELINE_STAGES_H
#define TENSORCORE_PIPELINE_STAGES_H

#include "Pipeline/Options.h"
#include "tensorcore/Pipeline/Pipeline.h"

namespace mlir::tensorcore {

/// Adds the four stages below, in order.
void buildStages(OpPassManager &passes, const PipelineOptions &options);

/// Produces functions on memrefs, whose results are trailing arguments. This
/// stage makes every choice that affects numerics, except the order of
/// accumulation.
void buildBufferizationStage(OpPassManager &passes,
                             const PipelineOptions &options);

/// Produces the final ops and their variants, each of which gets a schedule.
/// The tuner times these ops.
void buildVariantStage(OpPassManager &passes, const PipelineOptions &options);

/// Writes every scheduling decision on the ops as an attribute.
void buildSchedulingStage(OpPassManager &passes,
                          const PipelineOptions &options);

/// Produces NVVM kernels with no inline PTX, and the functions that launch
/// them.
void buildLoweringStage(OpPassManager &passes, const PipelineOptions &options);

/// The dialects of `registerDialects`, and the stand-ins for front ends' own.
DialectRegistry getToolDialects();

} // namespace mlir::tensorcore

#endif // TENSORCORE_PIPELINE_STAGES_H
