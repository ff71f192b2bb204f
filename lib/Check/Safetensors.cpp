//===- Safetensors.cpp - Files of named arrays ----------------------------===//
//
// A file is the length of its header, the header, which is JSON, and then the
// elements of all its arrays.
//
//===----------------------------------------------------------------------===//

#include "tensorcore/Check/Safetensors.h"

#include "tensorcore/Support/Source.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/EndianStream.h"
#include "llvm/Support/JSON.h"

using namespace mlir;
using namespace mlir::tensorcore;
using llvm::createStringError;
namespace json = llvm::json;

/// The format's own limit.
static constexpr uint64_t kMaxSafetensorsHeader = 100'000'000;

static constexpr std::pair<StringLiteral, TcElementType> kSafetensorsTypes[] = {
    {"F64", {TC_FLOAT, 64, 1}},
    {"F32", {TC_FLOAT, 32, 1}},
    {"F16", {TC_FLOAT, 16, 1}},
    {"BF16", {TC_BFLOAT, 16, 1}},
    {"F8_E4M3", {TC_FLOAT8_E4M3, 8, 1}},
    {"F8_E5M2", {TC_FLOAT8_E5M2, 8, 1}},
    {"I64", {TC_INT, 64, 1}},
    {"I32", {TC_INT, 32, 1}},
    {"I16", {TC_INT, 16, 1}},
    {"I8", {TC_INT, 8, 1}},
    {"U64", {TC_UINT, 64, 1}},
    {"U32", {TC_UINT, 32, 1}},
    {"U16", {TC_UINT, 16, 1}},
    {"U8", {TC_UINT, 8, 1}},
    {"BOOL", {TC_BOOL, 8, 1}}};

/// Takes everything ahead of the elements from `contents`.
static llvm::Expected<json::Object> consumeTable(StringRef &contents) {
  if (contents.starts_with("version https://git-lfs"))
    return createStringError("this is a Git LFS pointer, not the file itself");
  if (contents.size() <= sizeof(uint64_t))
    return createStringError(contents.empty()
                                 ? "the file is empty"
                                 : "the file is cut off inside its header");
  uint64_t length = llvm::support::endian::read64le(contents.data());
  contents = contents.drop_front(sizeof(length));
  if (length > kMaxSafetensorsHeader || !contents.starts_with("{"))
    return createStringError("this is not a .safetensors file");
  if (length > contents.size())
    return createStringError("the file is cut off inside its header");
  StringRef text = contents.take_front(length);
  contents = contents.drop_front(length);
  if (llvm::errorToBool(checkNesting(text, "header")))
    return createStringError(
        "the header is malformed: it is nested too deeply");
  llvm::Expected<json::Value> table = json::parse(text);
  if (!table)
    return createStringError("the header is malformed: " +
                             llvm::toString(table.takeError()));
  table->getAsObject()->erase("__metadata__");
  return std::move(*table->getAsObject());
}

static std::string listNames(const json::Object &table) {
  constexpr size_t kMostListed = 20;
  SmallVector<StringRef> names;
  for (const auto &entry : table)
    names.push_back(entry.first);
  llvm::sort(names);
  std::string text;
  llvm::raw_string_ostream os(text);
  llvm::printEscapedString(
      llvm::join(ArrayRef(names).take_front(kMostListed), ", "), os);
  return names.size() > kMostListed ? text + ", ..." : text;
}

llvm::Expected<StoredArray> tensorcore::parseSafetensors(StringRef contents,
                                                         StringRef name) {
  llvm::Expected<json::Object> table = consumeTable(contents);
  if (!table)
    return table.takeError();
  if (table->empty())
    return createStringError("it holds no array");
  if (name.empty() && table->size() > 1)
    return createStringError("it holds several arrays, so one must be named, "
                             "as in FILE.safetensors:NAME; they are " +
                             listNames(*table));
  auto found = name.empty() ? table->begin() : table->find(name);
  if (found == table->end())
    return createStringError("it holds no array '" + name + "', but " +
                             listNames(*table));

  std::string dtype;
  std::vector<int64_t> shape, offsets;
  json::Path::Root root;
  json::ObjectMapper fields(found->second, root);
  if (!fields || !fields.map("dtype", dtype) || !fields.map("shape", shape) ||
      !fields.map("data_offsets", offsets))
    return createStringError("the header is malformed: " +
                             llvm::toString(root.getError()));
  const auto *type = llvm::find_if(
      kSafetensorsTypes, [&](const auto &row) { return row.first == dtype; });
  if (type == std::end(kSafetensorsTypes))
    return createStringError("cannot read the dtype '" +
                             StringRef(dtype).take_front(32) + "'");
  uint64_t bytes = type->second.bits / 8;
  for (int64_t size : shape)
    bytes = llvm::SaturatingMultiply<uint64_t>(bytes, size);
  if (offsets.size() != 2 || offsets[0] < 0 || offsets[1] < offsets[0] ||
      uint64_t(offsets[1] - offsets[0]) != bytes)
    return createStringError("the header is malformed: the data_offsets do not "
                             "span the shape");
  return StoredArray{type->second, SmallVector<int64_t>(ArrayRef(shape)),
                     contents.substr(offsets[0], bytes)};
}

void tensorcore::writeSafetensors(
    ArrayRef<std::pair<std::string, const HostArray *>> given,
    raw_ostream &os) {
  // With the widest first, each array is aligned to its elements.
  auto arrays = llvm::to_vector(given);
  llvm::sort(arrays, [](const auto &a, const auto &b) {
    return std::tie(b.second->getLayout().type.bits, a.first) <
           std::tie(a.second->getLayout().type.bits, b.first);
  });
  json::Object table;
  int64_t end = 0;
  for (const auto &[name, array] : arrays) {
    const ArrayLayout &layout = array->getLayout();
    const auto *type = llvm::find_if(kSafetensorsTypes, [&](const auto &row) {
      return row.second.code == layout.type.code &&
             row.second.bits == layout.type.bits;
    });
    int64_t begin = end;
    end += layout.getElementCount() * layout.getElementBytes();
    table[name] = json::Object{{"dtype", type->first},
                               {"shape", json::Array(layout.shape)},
                               {"data_offsets", {begin, end}}};
  }
  std::string header;
  llvm::raw_string_ostream(header) << json::Value(std::move(table));
  header.resize(llvm::alignTo(header.size(), sizeof(uint64_t)), ' ');
  llvm::support::endian::write<uint64_t>(os, header.size(),
                                         llvm::endianness::little);
  os << header;
  for (const HostArray *array : llvm::make_second_range(arrays))
    array->getLayout().walk([&](int64_t offset) {
      os.write(array->getAddress(offset), array->getLayout().getElementBytes());
    });
}
