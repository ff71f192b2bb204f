//===- Arguments.h - The arguments of one call ----------------------------===//
//
// Converts Python's arrays and numbers to `TcArray`s. Whatever differs between
// array libraries is left to the adapters in `_runtime/frameworks.py`.
// `_native.pyi` describes the Python objects that the methods take.
//
//===----------------------------------------------------------------------===//

#ifndef TENSORCORE_PYTHON_ARGUMENTS_H
#define TENSORCORE_PYTHON_ARGUMENTS_H

#include "Library.h"

#include <memory_resource>
#include <vector>

namespace tensorcore::python {

class Arguments {
public:
  /// The `device` of arrays in the host's memory.
  static constexpr int32_t kHost = -1;

  /// Looks up the Python objects that every call needs.
  static bool initialize();

  /// Converts `values`, each as its entry in `specs` says. `framework` belongs
  /// to the first array, and chooses the stream if `givenStream` is None.
  bool read(PyObject *framework, PyObject *values, PyObject *specs,
            PyObject *givenStream);

  /// Allocates a result with the first array's library, and appends it.
  Object allocate(PyObject *result);

  /// Encodes the device and each argument's rank, type, shape and strides.
  Object describe() const;

  /// Returns the size of the workspace, and a list of the results' shapes.
  Object measure(const TcFunction *function) const;

  /// Launches `function`. `views` and `workspace` may be None. Without a
  /// workspace, the call gets one from `allocator`.
  bool run(TcFunction *function, PyObject *views, PyObject *workspace,
           PyObject *allocator);

  bool prepare(TcFunction *function) const;

  const std::vector<TcArray> &getArrays() const { return arrays; }
  int32_t getDevice() const { return device; }
  void *getStream() const { return stream; }

private:
  static constexpr int32_t kMaxRank = 48;
  /// The rank of an optional array that was omitted.
  static constexpr int32_t kAbsent = -1;

  /// Keeps the data of an entry of `arrays` alive.
  struct Storage {
    Object value, exported;
  };

  bool addArray(PyObject *value, bool written, bool isTrusted);
  bool locateManaged(TcArray &array) const;
  bool addScalar(PyObject *value, PyObject *store);
  bool add(PyObject *value, Object exported, TcArray array);
  bool checkDevice(PyObject *name);
  bool decodeViews(PyObject *views, std::vector<TcArray> &viewed) const;
  bool readWorkspace(PyObject *workspace, void *&address, size_t &bytes);

  std::vector<TcArray> arrays;
  std::vector<Storage> storage;
  /// Holds the shapes and strides that `arrays` points to.
  std::pmr::monotonic_buffer_resource layouts;

  Object framework, exchange, streamNumber, firstArrayName;
  /// `storage` holds the reference to this.
  PyObject *firstArray = nullptr;
  int32_t device = 0;
  void *stream = nullptr;
  bool isStreamGiven = false;
};

} // namespace tensorcore::python

#endif // TENSORCORE_PYTHON_ARGUMENTS_H
