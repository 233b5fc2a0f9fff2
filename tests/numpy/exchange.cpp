// The module that exchange.py loads: arrays of any type behind C functions. One that fails leaves a message in
// exchange_error.
#include <isokern/dlpack.hpp>
#include <isokern/io.hpp>
#include <isokern/isokern.hpp>
#include <map>
#include <variant>

// isokern's header must compile beside the system's dlpack.h, whatever its version.
#if __has_include(<dlpack/dlpack.h>)
#include <dlpack/dlpack.h>
#endif

namespace ik = isokern;

namespace {

template <class... T>
using OneOf = std::variant<ik::Array<T>...>;
using Any = OneOf<bool, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t, ik::half,
                  ik::bfloat16, float, double, std::complex<float>, std::complex<double>>;

/// An unbound array of the type that NumPy and PyTorch call `dtype`.
Any of_type(const std::string& dtype) {
  static const std::map<std::string, Any> all{
      {"bool", ik::Array<bool>()},
      {"int8", ik::Array<int8_t>()},
      {"int16", ik::Array<int16_t>()},
      {"int32", ik::Array<int32_t>()},
      {"int64", ik::Array<int64_t>()},
      {"uint8", ik::Array<uint8_t>()},
      {"uint16", ik::Array<uint16_t>()},
      {"uint32", ik::Array<uint32_t>()},
      {"uint64", ik::Array<uint64_t>()},
      {"float16", ik::Array<ik::half>()},
      {"bfloat16", ik::Array<ik::bfloat16>()},
      {"float32", ik::Array<float>()},
      {"float64", ik::Array<double>()},
      {"complex64", ik::Array<std::complex<float>>()},
      {"complex128", ik::Array<std::complex<double>>()},
  };
  return all.at(dtype);
}

std::string last_error;
std::string last_text;

template <class Work>
auto guarded(Work work) -> decltype(work()) {
  last_error.clear();
  try {
    return work();
  } catch (const std::exception& error) {
    last_error = error.what();
    return decltype(work())();
  }
}

template <class Work>
auto with(const Any* array, Work work) {
  return guarded([&] { return std::visit(work, *array); });
}

/// A new array, which `make` gives when it is passed an unbound one of the type.
template <class Make>
Any* made(const char* dtype, Make make) {
  return guarded([&] { return std::visit([&](const auto& model) { return new Any(make(model)); }, of_type(dtype)); });
}

const char* kept(std::string text) { return (last_text = std::move(text)).c_str(); }

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

const char* exchange_error() { return last_error.c_str(); }

Any* exchange_take(const char* dtype, void* tensor, bool versioned) {
  return made(dtype, [&]<class T>(const ik::Array<T>&) {
    return versioned ? ik::from_dlpack<T>(static_cast<DLManagedTensorVersioned*>(tensor))
                     : ik::from_dlpack<T>(static_cast<DLManagedTensor*>(tensor));
  });
}

void* exchange_give(const Any* array, bool versioned) {
  return with(array, [&](const auto& a) -> void* {
    if (versioned) return ik::to_dlpack_versioned(a);
    return ik::to_dlpack(a);
  });
}

Any* exchange_load(const char* dtype, const char* path, const char* device) {
  return made(dtype, [&]<class T>(const ik::Array<T>&) { return ik::load_npy<T>(path, ik::device(device)); });
}

void exchange_save(const Any* array, const char* path) {
  with(array, [&](const auto& a) { ik::save_npy(path, a); });
}

const char* exchange_text(const Any* array) {
  return with(array, [](const auto& a) { return kept(ik::to_string(a)); });
}

const char* exchange_device(const Any* array) {
  return with(array, [](const auto& a) { return kept(a.device().id()); });
}

bool exchange_writable(const Any* array) {
  return with(array, [](const auto& a) { return a.writable(); });
}

Any* exchange_copy(const Any* array) {
  return with(array, [](const auto& a) { return new Any(a.copy()); });
}

/// Adds its row-major position to each element of an array of float, and does not wait.
void exchange_add_positions(const Any* array) {
  guarded([&] {
    const auto& a = std::get<ik::Array<float>>(*array);
    ik::launch(a.shape(), [&](const ik::Index& i) { a[i] += ik::cast<float>(i); });
  });
}

void exchange_drop(const Any* array) {
  guarded([&] { delete array; });
}

void exchange_synchronize(const char* device) {
  guarded([&] { ik::device(device).synchronize(); });
}

void* exchange_stream(const char* device) {
  return guarded([&] { return ik::Queue::current(ik::device(device)).native(); });
}

int64_t exchange_bytes_in_use(const char* device) {
  return guarded([&] { return ik::device(device).stats().bytes_in_use; });
}

}  // extern "C"
#pragma GCC visibility pop
