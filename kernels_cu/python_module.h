// Makes C++ functions into those of a Python module, through CPython's limited API alone. So one
// build serves every Python from 3.11 and every torch, and a call fetches little into a cold CPU.
//
// Arguments are positional. A call holds the GIL throughout.
#pragma once
#define Py_LIMITED_API 0x030B0000
#include <Python.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <tuple>
#include <typeinfo>
#include <vector>

// Unnamed, because the loader may merge an exported function's variables across two builds.
namespace {

struct PythonError {};  // Python's own exception is set already.

template <class T>
T* not_null(T* result) {
  if (!result) throw PythonError{};
  return result;
}

template <class T>
T unless_failed(T result) {
  if (result == T(-1) && PyErr_Occurred()) throw PythonError{};
  return result;
}

using Owned = std::unique_ptr<PyObject, void (*)(PyObject*)>;
Owned owned(PyObject* object) { return {not_null(object), Py_DecRef}; }

template <class T>
T from_python(PyObject* object, T*) {
  if constexpr (std::is_same_v<T, bool>) {
    return unless_failed(PyObject_IsTrue(object));
  } else if constexpr (std::is_same_v<T, double>) {
    return unless_failed(PyFloat_AsDouble(object));
  } else if constexpr (std::is_same_v<T, std::string>) {
    return not_null(PyUnicode_AsUTF8AndSize(object, nullptr));
  } else if constexpr (std::is_unsigned_v<T>) {
    return unless_failed(PyLong_AsUnsignedLong(object));
  } else {
    const long value = unless_failed(PyLong_AsLong(object));
    if (value != T(value)) throw std::invalid_argument(std::to_string(value) + " is too large");
    return value;
  }
}

template <class T>
std::vector<T> from_python(PyObject* sequence, std::vector<T>*) {
  std::vector<T> items(unless_failed(PySequence_Size(sequence)));
  for (size_t i = 0; i < items.size(); ++i)
    items[i] = from_python(owned(PySequence_GetItem(sequence, i)).get(), &items[i]);
  return items;
}

// Python holds a shared pointer as an opaque capsule, which is named after its type.
template <class T>
const std::shared_ptr<T>& from_python(PyObject* capsule, std::shared_ptr<T>*) {
  void* held = not_null(PyCapsule_GetPointer(capsule, typeid(T*).name()));
  return *static_cast<std::shared_ptr<T>*>(held);
}

template <class T>
PyObject* to_python(const std::shared_ptr<T>& pointer) {
  const auto destroy = [](PyObject* capsule) {
    delete static_cast<std::shared_ptr<T>*>(PyCapsule_GetPointer(capsule, typeid(T*).name()));
  };
  return PyCapsule_New(new std::shared_ptr<T>(pointer), typeid(T*).name(), destroy);
}

PyObject* to_python(long value) { return PyLong_FromLong(value); }

template <class... T>
PyObject* to_python(const std::tuple<T...>& items) {
  const auto pack = [](const T&... item) {
    return PyTuple_Pack(sizeof...(T), owned(to_python(item)).get()...);
  };
  return std::apply(pack, items);
}

template <auto Function>
struct Bound;

template <class Result, class... Parameters, Result (*Function)(Parameters...)>
struct Bound<Function> {
  static PyObject* call(PyObject*, PyObject* const* arguments, Py_ssize_t count) {
    constexpr Py_ssize_t kCount = sizeof...(Parameters);
    if (count != kCount)
      return PyErr_Format(PyExc_TypeError, "expected %zd arguments, got %zd", kCount, count);
    try {
      // Braces convert from left to right.
      const std::tuple<Converted<Parameters>...> converted{
          from_python(*arguments++, Tag<Parameters>())...};
      if constexpr (std::is_void_v<Result>)
        return std::apply(Function, converted), Py_NewRef(Py_None);
      else
        return to_python(std::apply(Function, converted));
    } catch (const PythonError&) {
    } catch (const std::invalid_argument& error) {
      PyErr_SetString(PyExc_ValueError, error.what());
    } catch (const std::exception& error) {
      PyErr_SetString(PyExc_RuntimeError, error.what());
    }
    return nullptr;
  }

 private:
  template <class T>
  using Tag = std::decay_t<T>*;
  template <class T>
  using Converted = decltype(from_python(nullptr, Tag<T>()));
};

struct Module {
  PyObject* object;

  template <auto Function>
  void function(const char* name) const {
    const auto call = reinterpret_cast<PyCFunction>(&Bound<Function>::call);
    static PyMethodDef methods[] = {{name, call, METH_FASTCALL}, {}};
    unless_failed(PyModule_AddFunctions(object, methods));
  }

  void constant(const char* name, long value) const {
    unless_failed(PyModule_AddIntConstant(object, name, value));
  }
};

// The file that includes this one defines it.
void define(Module module);

int fill_module(PyObject* module) {
  try {
    return define({module}), 0;
  } catch (const PythonError&) {
    return -1;
  }
}

}  // namespace

// Through a second macro, so that the name is expanded before it is pasted.
#define CHOLKIT_PASTE(prefix, name) prefix##name
#define CHOLKIT_INIT(name) CHOLKIT_PASTE(PyInit_, name)

PyMODINIT_FUNC CHOLKIT_INIT(TORCH_EXTENSION_NAME)() {
  static PyModuleDef_Slot slots[] = {{Py_mod_exec, reinterpret_cast<void*>(fill_module)}, {}};
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "kernels", nullptr, 0, nullptr, slots};
  return PyModuleDef_Init(&definition);
}
