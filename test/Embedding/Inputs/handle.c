#include <mlir-c/Pass.h>
#include <stdio.h>
#include <tensorcore-c/Dialect.h>

static void report(MlirStringRef text, void *file) {
  fwrite(text.data, 1, text.length, file);
}

int main(void) {
  static char source[4096];
  MlirStringRef text = {source, fread(source, 1, sizeof(source) - 1, stdin)};
  MlirContext context = mlirContextCreate();
  mlirDialectHandleRegisterDialect(mlirGetDialectHandle__tensorcore__(),
                                   context);
  tcRegisterPasses();

  MlirOperation module =
      mlirModuleGetOperation(mlirModuleCreateParse(context, text));
  MlirPassManager passes = mlirPassManagerCreate(context);
  if (mlirLogicalResultIsFailure(mlirOpPassManagerAddPipeline(
          mlirPassManagerGetAsOpPassManager(passes),
          mlirStringRefCreateFromCString("tensorcore-pipeline"), report,
          stderr)) ||
      mlirLogicalResultIsFailure(mlirPassManagerRunOnOp(passes, module)))
    return 1;
  mlirOperationDump(module);
}
