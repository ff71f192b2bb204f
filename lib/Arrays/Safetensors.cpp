//===- Safetensors.cpp - Files of named arrays ----------------------------===//
//
// A file is the length of its header, the header, which is JSON, and then the
// elements of all its arrays. The index of a sharded checkpoint is JSON too,
// and its `weight_map` gives each array's file.
//
//===----------------------------------------------------------------------===//

#include "Arrays/Safetensors.h"

#include "Support/Source.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/EndianStream.h"
#include "llvm/Support/JSON.h"

using namespace mlir;
using namespace mlir::tensorcore;
using llvm::createStringError;
namespace json = llvm::json;

/// The safetensors format sets this limit.
static constexpr uint64_t kMaxSafetensorsHeader = 100'000'000;

static constexpr StringLiteral kMetadata = "__metadata__";

static constexpr std::pair<StringLiteral, TcElementType> kSafetensorsTypes[] = {
    {"F64", {TC_FLOAT, 64, 1}},
    {"F32", {TC_FLOAT, 32, 1}},
    {"F16", {TC_FLOAT, 16, 1}},
    {"BF16", {TC_BFLOAT, 16, 1}},
    {"F8_E4M3", {TC_FLOAT8_E4M3, 8, 1}},
    {"F8_E5M2", {TC_FLOAT8_E5M2, 8, 1}},
    {"C64", {TC_COMPLEX, 64, 1}},
    {"I64", {TC_INT, 64, 1}},
    {"I32", {TC_INT, 32, 1}},
    {"I16", {TC_INT, 16, 1}},
    {"I8", {TC_INT, 8, 1}},
    {"U64", {TC_UINT, 64, 1}},
    {"U32", {TC_UINT, 32, 1}},
    {"U16", {TC_UINT, 16, 1}},
    {"U8", {TC_UINT, 8, 1}},
    {"BOOL", {TC_BOOL, 8, 1}}};

static llvm::Error refusePointer(StringRef contents) {
  if (contents.starts_with("version https://git-lfs"))
    return createStringError("this is a Git LFS pointer, not the file itself");
  return llvm::Error::success();
}

/// Parses the header and removes it from `contents`, which leaves the elements.
static llvm::Expected<json::Object> consumeTable(StringRef &contents) {
  if (llvm::Error error = refusePointer(contents))
    return error;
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
  return std::move(*table->getAsObject());
}

static std::string listNames(const json::Object &table) {
  constexpr size_t kMaxListed = 20;
  SmallVector<StringRef> names;
  for (const auto &entry : table)
    names.push_back(entry.first);
  llvm::sort(names);
  std::string text;
  llvm::raw_string_ostream os(text);
  llvm::printEscapedString(
      llvm::join(ArrayRef(names).take_front(kMaxListed), ", "), os);
  return names.size() > kMaxListed ? text + ", ..." : text;
}

static llvm::Expected<const json::Object::value_type &>
findArray(const json::Object &table, StringRef name) {
  if (table.empty())
    return createStringError("it holds no array");
  if (name.empty() && table.size() > 1)
    return createStringError("it holds several arrays, so one must be named, "
                             "as in FILE:NAME; they are " +
                             listNames(table));
  auto found = name.empty() ? table.begin() : table.find(name);
  if (found == table.end())
    return createStringError("it holds no array '" + name + "', but " +
                             listNames(table));
  return *found;
}

llvm::Expected<StoredArray> tensorcore::parseSafetensors(StringRef contents,
                                                         StringRef name) {
  llvm::Expected<json::Object> table = consumeTable(contents);
  if (!table)
    return table.takeError();
  table->erase(kMetadata);
  auto found = findArray(*table, name);
  if (!found)
    return found.takeError();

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

namespace {
/// An array to write: either bytes of the old file, or a new array.
struct Entry {
  std::string name;
  int64_t bytes;
  const char *old = nullptr;
  const HostArray *array = nullptr;
};
} // namespace

/// Returns a file's arrays in the order of their offsets, including those of
/// unsupported types.
static llvm::Expected<std::vector<Entry>> readEntries(StringRef contents,
                                                      json::Object &table) {
  std::vector<Entry> entries;
  if (contents.empty())
    return entries;
  if (llvm::Error error = consumeTable(contents).moveInto(table))
    return error;
  for (const auto &[name, fields] : table) {
    if (StringRef(name) == kMetadata)
      continue;
    std::vector<int64_t> offsets;
    json::Path::Root root;
    json::ObjectMapper mapper(fields, root);
    if (!mapper || !mapper.map("data_offsets", offsets) ||
        offsets.size() != 2 || offsets[0] < 0 || offsets[1] < offsets[0])
      return createStringError(
          "the header is malformed: an array has no valid data_offsets");
    if (uint64_t(offsets[1]) > contents.size())
      return createStringError("the file is cut off");
    entries.push_back(
        {name.str(), offsets[1] - offsets[0], contents.data() + offsets[0]});
  }
  llvm::sort(entries, [](const Entry &a, const Entry &b) {
    return std::tie(a.old, a.bytes, a.name) < std::tie(b.old, b.bytes, b.name);
  });
  const char *end = contents.data();
  auto follows = [&](const Entry &entry) {
    return std::exchange(end, entry.old + entry.bytes) == entry.old;
  };
  if (!llvm::all_of(entries, follows) || end != contents.end())
    return createStringError(
        "the header is malformed: the arrays do not fill the file");
  return entries;
}

llvm::Expected<std::vector<std::string>>
tensorcore::listSafetensors(StringRef contents) {
  json::Object table;
  llvm::Expected<std::vector<Entry>> entries = readEntries(contents, table);
  if (!entries)
    return entries.takeError();
  std::vector<std::string> names;
  for (Entry &entry : *entries)
    names.push_back(std::move(entry.name));
  return names;
}

llvm::Error tensorcore::writeSafetensors(
    ArrayRef<std::pair<std::string, const HostArray *>> arrays, StringRef old,
    raw_ostream &os) {
  json::Object table;
  std::vector<Entry> entries;
  if (llvm::Error error = readEntries(old, table).moveInto(entries))
    return error;
  llvm::erase_if(entries, [&](const Entry &entry) {
    return llvm::is_contained(llvm::make_first_range(arrays), entry.name);
  });
  for (const auto &[name, array] : arrays) {
    const ArrayLayout &layout = array->getLayout();
    const auto *type = llvm::find_if(kSafetensorsTypes, [&](const auto &row) {
      return row.second.code == layout.type.code &&
             row.second.bits == layout.type.bits;
    });
    if (type == std::end(kSafetensorsTypes))
      return createStringError("the format has no " + layout.format() +
                               " arrays; save this one in a .npy file");
    table[name] = json::Object{{"dtype", type->first},
                               {"shape", json::Array(layout.shape)}};
    entries.push_back({name,
                       layout.getElementCount() * layout.getElementBytes(),
                       nullptr, array});
  }
  // Sorting by the alignment of the byte count, largest first, aligns every
  // array to its element size with no padding.
  auto getRank = [](const Entry &entry) {
    return std::tuple(-int(llvm::MinAlign(entry.bytes, sizeof(uint64_t))),
                      entry.old, StringRef(entry.name));
  };
  llvm::sort(entries, [&](const Entry &a, const Entry &b) {
    return getRank(a) < getRank(b);
  });
  int64_t end = 0;
  for (const Entry &entry : entries) {
    (*table.getObject(entry.name))["data_offsets"] = {end, end + entry.bytes};
    end += entry.bytes;
  }

  std::string header;
  llvm::raw_string_ostream(header) << json::Value(std::move(table));
  header.resize(llvm::alignTo(header.size(), sizeof(uint64_t)), ' ');
  if (header.size() > kMaxSafetensorsHeader)
    return createStringError("the header would outgrow the format's limit");
  llvm::support::endian::write<uint64_t>(os, header.size(),
                                         llvm::endianness::little);
  os << header;
  for (const Entry &entry : entries) {
    if (const HostArray *array = entry.array)
      array->getLayout().walk([&](int64_t offset) {
        os.write(array->getAddress(offset),
                 array->getLayout().getElementBytes());
      });
    else
      os.write(entry.old, entry.bytes);
  }
  return llvm::Error::success();
}

llvm::Expected<Shard> tensorcore::findShard(StringRef index, StringRef name) {
  if (llvm::Error error = refusePointer(index))
    return error;
  llvm::Expected<json::Value> parsed = json::parse(index);
  if (!parsed)
    return createStringError("the index is not JSON: " +
                             llvm::toString(parsed.takeError()));
  const json::Object *top = parsed->getAsObject();
  const json::Object *table = top ? top->getObject("weight_map") : nullptr;
  if (!table)
    return createStringError("the index has no weight_map");
  auto found = findArray(*table, name);
  if (!found)
    return found.takeError();
  // An untrusted index must not name a file outside its own folder.
  StringRef file = found->second.getAsString().value_or("");
  if (file.empty() || file.starts_with("/") || file.contains('\0') ||
      llvm::is_contained(llvm::split(file, '/'), ".."))
    return createStringError(
        "the index names no file within its folder for that array");
  return Shard{file.str(), found->first.str()};
}
