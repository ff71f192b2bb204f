//===- tc-lsp-server.cpp - Our dialect, for editors -----------------------===//

#include "Driver.h"
#include "Pipeline/Stages.h"
#include "mlir/Tools/mlir-lsp-server/MlirLspServerMain.h"

using namespace mlir;

int tensorcoreLSPMain(int argc, char **argv) {
  DialectRegistry registry = tensorcore::getToolDialects();
  return failed(MlirLspServerMain(argc, argv, registry)) ? 1 : 0;
}
