//===- Objects.cpp - Functions as `tcFunctionLoad` takes them -------------===//

#include "Conversion/Host/Objects.h"

#include "Conversion/NVVMToPTX/PTX.h"
#include "Runtime/Object.h"

using namespace mlir;
using namespace mlir::tensorcore;

namespace {
/// Writes the structs of Runtime/Object.h. A word is an integer, the symbol
/// that it points to, or a null attribute for a null pointer.
class ObjectWriter {
public:
  using Words = SmallVector<Attribute>;

  explicit ObjectWriter(SymbolTable &symbols)
      : symbols(symbols),
        b(symbols.getOp()->getLoc(), symbols.getOp()->getContext()) {}

  Attribute integer(int64_t value) { return b.getI64IntegerAttr(value); }

  template <typename T>
  Attribute array(ArrayRef<T> values) {
    return bytes({reinterpret_cast<const char *>(values.data()),
                  values.size() * sizeof(T)});
  }

  /// Defines a global that holds `data` and a terminating zero.
  Attribute bytes(StringRef data) {
    StringAttr text = b.getStringAttr(data + StringRef("\0", 1));
    return FlatSymbolRefAttr::get(
        define(LLVM::LLVMArrayType::get(b.getI8Type(), text.size()), text));
  }

  Attribute record(ArrayRef<Attribute> words) {
    return words.empty() ? nullptr : FlatSymbolRefAttr::get(define(words));
  }

  LLVM::GlobalOp define(ArrayRef<Attribute> words) {
    Type pointer = LLVM::LLVMPointerType::get(b.getContext());
    auto type = LLVM::LLVMStructType::getLiteral(
        b.getContext(), llvm::map_to_vector(words, [&](Attribute word) {
          return isa_and_present<IntegerAttr>(word) ? b.getI64Type() : pointer;
        }));
    LLVM::GlobalOp global = define(type, nullptr);
    OpBuilder::InsertionGuard guard(b);
    b.createBlock(&global.getInitializerRegion());
    Value value = LLVM::ZeroOp::create(b, type);
    for (auto [index, word] : llvm::enumerate(words)) {
      Value field;
      if (auto number = dyn_cast_if_present<IntegerAttr>(word))
        field = LLVM::ConstantOp::create(b, number);
      else if (auto symbol = cast_if_present<FlatSymbolRefAttr>(word))
        field = LLVM::AddressOfOp::create(b, pointer, symbol);
      if (field)
        value = LLVM::InsertValueOp::create(b, value, field, index);
    }
    LLVM::ReturnOp::create(b, value);
    return global;
  }

private:
  LLVM::GlobalOp define(Type type, Attribute value) {
    // The alignment lets the driver read a cubin in place, as an ELF file.
    auto global = LLVM::GlobalOp::create(
        b, type, /*isConstant=*/true, LLVM::Linkage::Private,
        ("data" + Twine(count++)).str(), value, alignof(int64_t));
    symbols.insert(global);
    return global;
  }

  SymbolTable &symbols;
  ImplicitLocOpBuilder b;
  int64_t count = 0;
};
} // namespace

LogicalResult tensorcore::buildObject(SymbolTable &symbols,
                                      ObjectContents contents) {
  if (symbols.lookup(contents.symbol))
    return emitError(contents.codes[0].host.getLoc(), "the object's name, '")
           << contents.symbol << "', is taken";
  ObjectWriter w(symbols);
  ObjectWriter::Words arguments, codes;
  for (const Argument &x : contents.arguments)
    arguments.append({w.integer(x.type.code), w.integer(x.type.bits),
                      w.integer(x.shape.size()), w.integer(x.scalar),
                      w.integer(x.written), w.integer(x.alignment),
                      w.array<int64_t>(x.shape), w.array<int64_t>(x.strides),
                      w.array<int32_t>(x.order)});
  SmallVector<int64_t> sharedBytes;
  for (ObjectContents::Code &code : contents.codes) {
    const Chip &chip = *code.chip;
    code.host.setLinkage(LLVM::Linkage::Internal);
    auto kernels = llvm::map_to_vector(
        code.kernels, [&](StringRef name) { return w.bytes(name); });
    codes.append({w.bytes(chip.name), w.integer(chip.capability),
                  w.integer(chip.isPortable() ? INT64_MAX : chip.capability),
                  w.integer(readPTXVersion(code.ptx)),
                  FlatSymbolRefAttr::get(code.host), w.bytes(code.ptx),
                  code.cubin.empty() ? nullptr : w.bytes(code.cubin),
                  w.integer(kernels.size()), w.record(kernels)});
    sharedBytes.push_back(code.sharedBytes);
  }
  LLVM::GlobalOp object = w.define(ObjectWriter::Words{
      w.integer(runtime::kObjectFormat), w.bytes(contents.name),
      w.bytes(contents.explanation), w.integer(contents.arguments.size()),
      w.integer(contents.resultCount), w.record(arguments),
      w.integer(contents.codes.size()), w.record(codes),
      w.array<int64_t>(sharedBytes)});
  symbols.remove(object);
  object.setSymName(contents.symbol);
  object.setLinkage(LLVM::Linkage::External);
  symbols.insert(object);
  return success();
}
