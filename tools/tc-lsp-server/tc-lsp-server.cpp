//===- tc-lsp-server.cpp - Our dialect, for editors -----------------------===//

#include "Driver.h"
#include "mlir/Tools/mlir-lsp-server/MlirLspServerMain.h"
#include "tensorcore/Pipeline/Pipeline.h"

using namespace mlir;

int tensorcoreLSPMain(int argc, char **argv) {
  DialectRegistry registry;
  tensorcore::registerDialects(registry);
  return failed(MlirLspServerMain(argc, argv, registry)) ? 1 : 0;
}
