//===- Header.cpp - The C header of an object file ------------------------===//

#include "ABI/Version.h"
#include "ObjectFile.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::tensorcore;
using llvm::formatv;

static constexpr StringLiteral kFirstWords = "/* Written by tc-compile ";

std::string tensorcore::makeIdentifier(StringRef prefix, StringRef name) {
  std::string identifier = (prefix + name).str();
  std::replace_if(
      identifier.begin(), identifier.end(),
      [](char c) { return !llvm::isAlnum(c); }, '_');
  return !identifier.empty() && llvm::isAlpha(identifier[0]) ? identifier
                                                             : "f" + identifier;
}

static std::string getScalarType(TcElementType type) {
  if (type.code == TC_FLOAT)
    return type.bits == 32 ? "float" : "double";
  return formatv("int{0}_t", unsigned(type.bits));
}

namespace {
/// The parts of a function that packs its parameters into `TcArray`s.
struct Wrapper {
  void add(const Argument &argument, const std::string &name) {
    std::string shape = "NULL", strides = "NULL";
    if (argument.scalar) {
      parameters.push_back(getScalarType(argument.type) + " " + name);
    } else {
      parameters.push_back((argument.written ? "void *" : "const void *") +
                           name);
      shape = addList(name + "_size", argument.shape);
      if (!argument.contiguous)
        strides = addList(name + "_stride", argument.strides);
    }
    arrays +=
        formatv("      {{{0}{1}, {2}, {3}, {{{4}, {5}, 1}, {6}, {7}, 0},\n",
                argument.scalar ? "&" : "(void *)", name,
                argument.scalar ? "TC_DEVICE_CPU, 0" : "TC_DEVICE_CUDA, device",
                argument.shape.size(), unsigned(argument.type.code),
                unsigned(argument.type.bits), shape, strides);
  }

  /// Each dynamic value becomes a parameter.
  std::string addList(const std::string &name, ArrayRef<int64_t> values) {
    if (values.empty())
      return "NULL";
    SmallVector<std::string> items;
    for (auto [dim, value] : llvm::enumerate(values)) {
      bool isOpen = ShapedType::isDynamic(value);
      items.push_back(isOpen ? name + std::to_string(dim)
                             : std::to_string(value));
      if (isOpen)
        parameters.push_back("int64_t " + items.back());
    }
    lists += formatv("  const int64_t {0}s[] = {{{1}};\n", name,
                     llvm::join(items, ", "));
    return name + "s";
  }

  SmallVector<std::string> parameters;
  std::string lists, arrays;
};
} // namespace

static void declare(raw_ostream &out, const ObjectFunction &function) {
  const Program &program = *function.programs.front();
  ArrayRef<Argument> arguments = program.getArguments();
  size_t own = arguments.size() - program.getResultCount();
  Wrapper wrapper;
  wrapper.parameters = {"TcFunction *function", "int32_t device",
                        "void *stream"};
  out << "\n/* For";
  for (const std::unique_ptr<Program> &each : function.programs)
    out << ' ' << each->getChip().name;
  out << formatv(". */\nextern const TcObject {0}_object;\n\n/*",
                 function.identifier);
  for (auto [index, argument] : llvm::enumerate(arguments)) {
    std::string name = index < own ? "arg" + std::to_string(index)
                                   : "result" + std::to_string(index - own);
    wrapper.add(argument, name);
    out << "\n * " << name << ": ";
    for (int64_t size : argument.shape)
      out << (ShapedType::isDynamic(size) ? "?" : std::to_string(size)) << 'x';
    out << runtime::getTypeName(argument.type);
  }
  out << formatv("\n */\nstatic inline TcError *{0}_launch(\n    {1}) {{\n",
                 function.identifier,
                 llvm::join(wrapper.parameters, ",\n    "));
  if (arguments.empty())
    out << "  const TcArray *arrays = NULL;\n  (void)device;\n";
  else
    out << wrapper.lists << "  const TcArray arrays[] = {\n"
        << wrapper.arrays << "  };\n";
  out << formatv(
      "  return tcFunctionLaunch(function, arrays, {0}, stream);\n}\n",
      arguments.size());
}

std::string tensorcore::makeHeader(ArrayRef<ObjectFunction> functions) {
  std::string text;
  llvm::raw_string_ostream out(text);
  out << kFirstWords
      << TENSORCORE_VERSION
      ". */\n\n"
      "#pragma once\n\n#include <tensorcore-c/Runtime.h>\n\n"
      "#ifdef __cplusplus\nextern \"C\" {\n#endif\n";
  for (const ObjectFunction &function : functions)
    declare(out, function);
  out << "\n#ifdef __cplusplus\n}\n#endif\n";
  return text;
}

llvm::Error tensorcore::checkHeaderIsOurs(StringRef path) {
  if (!llvm::sys::fs::is_regular_file(path))
    return llvm::Error::success();
  auto old = llvm::MemoryBuffer::getFile(path);
  if (!old)
    return llvm::createFileError(path, old.getError());
  StringRef text = (*old)->getBuffer();
  // An editor may have added a byte-order mark.
  text.consume_front("\xEF\xBB\xBF");
  if (text.empty() || text.starts_with(kFirstWords))
    return llvm::Error::success();
  return llvm::createStringError(
      "the header would overwrite '" + path +
      "', which tc-compile did not write; name another with --header");
}
