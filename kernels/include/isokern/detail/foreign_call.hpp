// One call of a C++ function from an array library, such as PyTorch: its arguments and results, which are DLPack
// tensors, and its order with that library's streams. nanobind.hpp adds what is particular to Python.
#pragma once

#include <isokern/detail/callback.hpp>
#include <isokern/dlpack.hpp>
#include <memory>
#include <string>

struct DLPackExchangeAPI;

namespace isokern::detail {

/// Where a tensor's memory is: DLPack's DLDevice.
struct TensorPlace {
  int32_t kind;
  int32_t number;

  [[nodiscard]] bool is_rocm() const { return kind == 10; }
  /// Whether the memory is a GPU's own or managed, so that work on it is ordered by streams.
  [[nodiscard]] bool is_gpu() const { return kind == 2 || kind == 13 || is_rocm(); }
};

/// The layouts that a library takes with no copy.
enum class Layouts : uint8_t {
  any,
  forward,    // writable, with no negative stride
  row_major,  // and writable
};

/// A result that waits to be exported.
struct ISOKERN_API ForeignResult {
  [[nodiscard]] TensorPlace place() const;
  [[nodiscard]] DLManagedTensorVersioned* to_versioned() const;
  [[nodiscard]] DLManagedTensor* to_unversioned() const;
  /// A new object of the library with this table of functions; null if that has failed, and noted its own error.
  [[nodiscard]] void* to_object(const DLPackExchangeAPI& exchange) const;
  /// Deletes an export that no consumer has taken.
  static void drop(DLManagedTensorVersioned* tensor);
  static void drop(DLManagedTensor* tensor);

  ViewPtr view;
  Type type;
  Location where;
  std::shared_ptr<const void> keeper;
};

/// Its members are called in their order here, on one thread. Arguments are numbered as they are added.
class ISOKERN_API ForeignCall {
 public:
  explicit ForeignCall(Location where);
  ForeignCall(const ForeignCall&) = delete;
  ForeignCall& operator=(const ForeignCall&) = delete;
  /// Deletes the arguments' tensors, except those of which the function has kept a view.
  ~ForeignCall();

  /// Orders the call with a library's current stream. The first such stream runs its work. `keep` is called if the
  /// stream is new, and gives what keeps it alive.
  void follow(TensorPlace place, void* stream, Callback<std::shared_ptr<const void>()> keep);
  /// For a library that shows no stream: returns one for it to order its writes before. The call then ends with a wait.
  void* offer_stream(TensorPlace place);

  /// Takes an argument's tensor over, even if it throws.
  void add(DLManagedTensorVersioned* tensor, bool may_write);
  void add(DLManagedTensor* tensor, bool may_write);
  /// Whether a library's table of functions is of the version of DLPack that isokern has.
  static bool understands(const DLPackExchangeAPI& exchange);
  /// Adds an object of the library with this table, and follows its stream. Returns false if that library has failed,
  /// and noted its own error.
  [[nodiscard]] bool add(const DLPackExchangeAPI& exchange, void* object);

  [[nodiscard]] bool has_type(size_t argument, Type type) const;
  [[nodiscard]] std::string type_name(size_t argument) const;
  static std::string type_name(Type type);
  [[nodiscard]] const Device& device_of_argument(size_t argument) const;

  /// Calls `work` with the arguments' device as the default one, and their stream as its queue. If a kernel of it may
  /// have failed, this waits, and throws that failure.
  void run(Callback<void()> work);
  // `work` calls these two.
  [[nodiscard]] ViewPtr view(size_t argument, Type type);
  /// Notes a result, and returns it in one of the `layouts`.
  [[nodiscard]] ForeignResult add_result(ViewPtr view, Type type, Layouts layouts);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace isokern::detail
