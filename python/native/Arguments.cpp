//===- Arguments.cpp - The arguments of one call --------------------------===//

#include "Arguments.h"

#include "DLPack.h"
#include "Runtime/Strides.h"
#include "Workspace.h"

#include <algorithm>
#include <cstring>
#include <string>

using namespace tensorcore::python;

// DLPack's device types for pinned memory and for managed memory.
static constexpr int32_t kPinned = 3, kManaged = 13;

namespace {
/// The positions of the fields of an `ArgumentSpec`.
enum SpecField : uint8_t { Name, Written, Optional, Store };

/// These objects are created once, and never released.
struct Constants {
  PyObject *frameworkOf, *allocate, *currentStream, *exchange, *exportArray,
      *isTrusted, *validate, *workspaceName;
};
} // namespace

static Constants constants;

bool Arguments::initialize() {
  Object frameworks(PyImport_ImportModule("tensorcore._runtime.frameworks"));
  if (!frameworks)
    return false;
  constants = {PyObject_GetAttrString(frameworks.get(), "framework_of"),
               PyUnicode_InternFromString("allocate"),
               PyUnicode_InternFromString("current_stream"),
               PyUnicode_InternFromString("exchange"),
               PyUnicode_InternFromString("export"),
               PyUnicode_InternFromString("is_trusted"),
               PyUnicode_InternFromString("validate"),
               PyUnicode_InternFromString("the workspace")};
  return !PyErr_Occurred() && Workspace::initialize();
}

/// Prefixes the pending exception with the name of the argument that caused it,
/// if it has one of the types with which array libraries reject an export.
static bool nameArgumentInError(PyObject *name) {
  PyObject *rejections[] = {errorType, PyExc_BufferError, PyExc_OverflowError,
                            PyExc_RuntimeError};
  if (std::none_of(std::begin(rejections), std::end(rejections),
                   PyErr_ExceptionMatches))
    return false;
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  PyErr_NormalizeException(&type, &value, &traceback);
  Object owned[] = {Object(type), Object(value), Object(traceback)};
  // PyTorch's messages continue with a stack trace.
  Object text(PyObject_Str(value));
  const char *whole =
      text ? PyUnicode_AsUTF8AndSize(text.get(), nullptr) : nullptr;
  if (!whole)
    return false;
  std::string line(whole, std::strcspn(whole, "\n"));
  return fail("%S: %s", name, line.c_str());
}

/// `exported` is a DLPack capsule, or a buffer that holds a `TcArray`.
static bool readExported(PyObject *exported, bool written, TcArray &array) {
  if (!PyObject_CheckBuffer(exported))
    return readCapsule(exported, written, array);
  Py_buffer buffer;
  if (PyObject_GetBuffer(exported, &buffer, PyBUF_SIMPLE) != 0)
    return false;
  bool fits = buffer.len == sizeof(array);
  if (fits)
    std::memcpy(&array, buffer.buf, sizeof(array));
  PyBuffer_Release(&buffer);
  return fits || fail("it was not exported as an array");
}

static void fillDenseStrides(const TcArray &array, int64_t *strides) {
  uint64_t dense = 1;
  for (int32_t dim = array.rank - 1; dim >= 0; --dim) {
    strides[dim] = int64_t(dense);
    dense *= std::max<int64_t>(array.shape[dim], 1);
  }
}

/// Copies the shape and strides, which another thread may change during a call.
bool Arguments::add(PyObject *value, Object exported, TcArray array) {
  if (array.rank > kMaxRank)
    return fail("it has %d dimensions, and the maximum is %d", array.rank,
                kMaxRank);
  storage.push_back({Object(Py_NewRef(value)), std::move(exported)});
  size_t rank = std::max(array.rank, 0);
  int64_t *shape =
      std::pmr::polymorphic_allocator<int64_t>(&layouts).allocate(2 * rank);
  int64_t *strides = std::copy_n(array.shape, rank, shape);
  if (array.strides)
    std::copy_n(array.strides, rank, strides);
  else
    fillDenseStrides(array, strides);
  array.shape = shape;
  array.strides = strides;
  arrays.push_back(array);
  return true;
}

bool Arguments::addScalar(PyObject *value, PyObject *store) {
  Object stored(PyObject_CallFunctionObjArgs(store, value, nullptr));
  TcArray array;
  return stored && readExported(stored.get(), /*written=*/false, array) &&
         add(value, std::move(stored), array);
}

/// Finds the GPU of managed memory, for which DLPack gives no ordinal. An empty
/// array may have no address to look up, and then takes the first array's GPU.
bool Arguments::locateManaged(TcArray &array) const {
  array.deviceType = TC_DEVICE_CUDA;
  if (array.data)
    return library.check(library.tcFindDevice(array.data, &array.deviceId));
  array.deviceId = std::max(device, 0);
  return true;
}

/// A trusted array is known to be a usable one of the first array's library.
bool Arguments::addArray(PyObject *value, bool written, bool isTrusted) {
  PyObject *adapter = framework.get();
  Object other;
  if (firstArray && !isTrusted && Py_TYPE(value) != Py_TYPE(firstArray)) {
    other.reset(PyObject_CallFunctionObjArgs(constants.frameworkOf,
                                             Py_TYPE(value), nullptr));
    if (!(adapter = other.get()))
      return false;
  }
  PyObject *isWritten = written ? Py_True : Py_False;
  if (!isTrusted && !callMethod(adapter, constants.validate, value, isWritten))
    return false;

  TcArray array;
  Object exported;
  bool isForeign = adapter != framework.get();
  if (!isForeign && exchange.get() != Py_None) {
    if (!readThroughExchange(exchange.get(), value, array))
      return false;
  } else {
    exported = callMethod(adapter, constants.exportArray, value,
                          streamNumber.get(), isForeign ? Py_True : Py_False);
    if (!exported || !readExported(exported.get(), written, array))
      return false;
  }
  if (array.rank < 0 || (array.rank > 0 && !array.shape))
    return fail("it has no shape");
  if (array.deviceType == kPinned)
    array.deviceType = TC_DEVICE_CPU;
  if (array.deviceType == kManaged && !locateManaged(array))
    return false;
  if (array.deviceType != TC_DEVICE_CPU && array.deviceType != TC_DEVICE_CUDA)
    return fail("it is neither on a CUDA GPU nor in the host's memory");
  return add(value, std::move(exported), array);
}

static int32_t findDevice(const TcArray &array) {
  return array.deviceType == TC_DEVICE_CPU ? Arguments::kHost : array.deviceId;
}

static std::string describeDevice(int32_t device) {
  return device == Arguments::kHost ? "in the host's memory"
                                    : "on cuda:" + std::to_string(device);
}

/// Checks the device of the array that was just added. The first array chooses
/// the device and the stream, and all others must be on that device.
bool Arguments::checkDevice(PyObject *name) {
  int32_t arrayDevice = findDevice(arrays.back());
  if (firstArray)
    return arrayDevice == device ||
           fail("%S is %s, but %S is %s", name,
                describeDevice(arrayDevice).c_str(), firstArrayName.get(),
                describeDevice(device).c_str());
  firstArray = storage.back().value.get();
  firstArrayName.reset(Py_NewRef(name));
  device = arrayDevice;
  if (isStreamGiven || device == kHost)
    return true;
  Object ordinal(PyLong_FromLong(device));
  Object current = ordinal ? callMethod(framework.get(),
                                        constants.currentStream, ordinal.get())
                           : nullptr;
  if (!current)
    return false;
  streamNumber = std::move(current);
  return true;
}

bool Arguments::read(PyObject *first, PyObject *values, PyObject *specs,
                     PyObject *givenStream) {
  Py_ssize_t count = PyTuple_Size(values), specCount = PyTuple_Size(specs);
  if (count < 0 || specCount < 0)
    return false;
  arrays.reserve(specCount);
  storage.reserve(specCount);
  framework.reset(Py_NewRef(first));
  exchange.reset(PyObject_GetAttr(first, constants.exchange));
  isStreamGiven = givenStream != Py_None;
  streamNumber.reset(isStreamGiven ? Py_NewRef(givenStream)
                                   : PyLong_FromLong(0));
  Object trusted(exchange ? PyObject_GetAttr(first, constants.isTrusted)
                          : nullptr);
  if (!trusted || !streamNumber)
    return false;

  for (Py_ssize_t index = 0; index < count; ++index) {
    PyObject *value = PyTuple_GetItem(values, index);
    PyObject *spec = PyTuple_GetItem(specs, index);
    PyObject *store = spec ? PyTuple_GetItem(spec, Store) : nullptr;
    if (!store)
      return false;
    PyObject *name = PyTuple_GetItem(spec, Name);
    if (store != Py_None) {
      if (!addScalar(value, store))
        return nameArgumentInError(name);
    } else if (value == Py_None && PyTuple_GetItem(spec, Optional) == Py_True) {
      TcArray absent{};
      absent.rank = kAbsent;
      if (!add(value, nullptr, absent))
        return false;
    } else {
      bool written = PyTuple_GetItem(spec, Written) == Py_True;
      if (!addArray(value, written, trusted.get() == Py_True))
        return nameArgumentInError(name);
      if (!checkDevice(name))
        return false;
    }
  }
  if (isStreamGiven && device == kHost)
    return fail("arrays in the host's memory take no stream");
  stream = PyLong_AsVoidPtr(streamNumber.get());
  return !PyErr_Occurred();
}

Object Arguments::allocate(PyObject *result) {
  // No array has chosen a device, so the results go to the host.
  if (!firstArray)
    device = kHost;
  Object ordinal(PyLong_FromLong(device));
  Object made = ordinal ? callMethod(framework.get(), constants.allocate,
                                     result, ordinal.get())
                        : nullptr;
  if (!made || !addArray(made.get(), /*written=*/true, /*isTrusted=*/true))
    return nullptr;
  return made;
}

Object Arguments::describe() const {
  size_t count = 1;
  for (const TcArray &array : arrays)
    count += 3 + 2 * std::max(array.rank, 0);
  Object bytes(
      PyBytes_FromStringAndSize(nullptr, Py_ssize_t(count * sizeof(int64_t))));
  if (!bytes)
    return nullptr;
  auto *next = reinterpret_cast<int64_t *>(PyBytes_AsString(bytes.get()));
  *next++ = device;
  for (const TcArray &array : arrays) {
    *next++ = array.rank;
    *next++ = array.type.code;
    *next++ = array.type.bits * array.type.lanes;
    next = std::copy_n(array.shape, array.rank, next);
    next = std::copy_n(array.strides, array.rank, next);
  }
  return bytes;
}

static Object makeTuple(const int64_t *numbers, int32_t count) {
  Object tuple(PyTuple_New(count));
  for (int32_t index = 0; tuple && index < count; ++index) {
    PyObject *number = PyLong_FromLongLong(numbers[index]);
    if (!number || PyTuple_SetItem(tuple.get(), index, number) != 0)
      return nullptr;
  }
  return tuple;
}

Object Arguments::measure(const TcFunction *function) const {
  size_t count = library.tcFunctionGetArgumentCount(function);
  size_t inputCount = count - library.tcFunctionGetResultCount(function);
  auto getDeclared = [&](size_t index) -> const TcArray & {
    return *library.tcFunctionGetArgument(function, index);
  };

  // Host arrays get copied into the layout that the function declares, so the
  // measurement uses that layout.
  std::vector<TcArray> measured = arrays;
  std::vector<int64_t> strides(device == kHost ? count * kMaxRank : 0);
  for (size_t index = 0; device == kHost && index < measured.size(); ++index) {
    TcArray &array = measured[index];
    if (index >= count || getDeclared(index).deviceType == TC_DEVICE_CPU ||
        getDeclared(index).rank != array.rank)
      continue;
    int64_t *copyStrides = &strides[index * kMaxRank];
    std::copy_n(getDeclared(index).strides, array.rank, copyStrides);
    mlir::tensorcore::runtime::completeStrides(array.rank, array.shape,
                                               copyStrides);
    array.data = nullptr;
    array.byteOffset = 0;
    array.strides = copyStrides;
  }

  size_t workspaceBytes = 0;
  std::vector<int64_t> sizes((count - inputCount) * kMaxRank);
  if (!library.check(library.tcFunctionMeasure(function, measured.data(),
                                               measured.size(), &workspaceBytes,
                                               sizes.data())))
    return nullptr;
  Object shapes(PyList_New(0));
  const int64_t *next = sizes.data();
  for (size_t index = inputCount; shapes && index < count; ++index) {
    Object shape = makeTuple(next, getDeclared(index).rank);
    if (!shape || PyList_Append(shapes.get(), shape.get()) != 0)
      return nullptr;
    next += getDeclared(index).rank;
  }
  return Object(
      shapes ? Py_BuildValue("(nO)", Py_ssize_t(workspaceBytes), shapes.get())
             : nullptr);
}

/// The shapes and strides of the decoded arrays point into `views`.
bool Arguments::decodeViews(PyObject *views,
                            std::vector<TcArray> &viewed) const {
  char *data;
  Py_ssize_t size;
  if (PyBytes_AsStringAndSize(views, &data, &size) != 0)
    return false;
  const auto *next = reinterpret_cast<const int64_t *>(data);
  const int64_t *end = next + size / sizeof(int64_t);
  viewed.reserve(arrays.size());
  while (next < end) {
    TcArray &array = viewed.emplace_back(arrays[*next++]);
    array.byteOffset += *next++;
    array.type.code = uint8_t(*next++);
    array.rank = int32_t(*next++);
    array.shape = next;
    array.strides = next += array.rank;
    next += array.rank;
  }
  return true;
}

bool Arguments::readWorkspace(PyObject *workspace, void *&address,
                              size_t &bytes) {
  if (device == kHost)
    return fail("arrays in the host's memory take no workspace");
  if (!addArray(workspace, /*written=*/true, /*isTrusted=*/false))
    return nameArgumentInError(constants.workspaceName);
  TcArray array = arrays.back();
  arrays.pop_back();
  if (findDevice(array) != device)
    return fail("the workspace is not on the GPU that holds the arguments");
  int64_t elements = 1;
  for (int32_t dim = array.rank - 1; dim >= 0; elements *= array.shape[dim--])
    if (array.shape[dim] > 1 && array.strides[dim] != elements)
      return fail("the workspace is not contiguous");
  address = static_cast<char *>(array.data) + array.byteOffset;
  bytes = elements * array.type.bits * array.type.lanes / 8;
  return true;
}

bool Arguments::prepare(TcFunction *function) const {
  return Workspace(framework.get(), device, stream)
      .run(library.tcFunctionPrepareWithAllocator, function, arrays.data(),
           arrays.size());
}

bool Arguments::run(TcFunction *function, PyObject *views, PyObject *workspace,
                    PyObject *allocator) {
  void *address = nullptr;
  size_t bytes = 0;
  if (workspace != Py_None && !readWorkspace(workspace, address, bytes))
    return false;
  std::vector<TcArray> viewed;
  if (views != Py_None && !decodeViews(views, viewed))
    return false;
  const std::vector<TcArray> &used = views == Py_None ? arrays : viewed;

  if (device != kHost && workspace == Py_None)
    return Workspace(allocator, device, stream)
        .run(library.tcFunctionLaunchWithAllocator, function, used.data(),
             used.size());

  // Release the GIL: a launch blocks when the GPU's queue is full, and it may
  // hold a lock while a Python log writer waits for the GIL.
  PyThreadState *thread = PyEval_SaveThread();
  TcError *error;
  if (device == kHost)
    error =
        library.tcFunctionRunOnHostArrays(function, used.data(), used.size());
  else
    error = library.tcFunctionLaunchWithWorkspace(
        function, used.data(), used.size(), address, bytes, stream);
  PyEval_RestoreThread(thread);
  return library.check(error);
}
