#pragma once

#include <cstdint>

namespace isokern::detail {

/// A non-owning reference to a callable, valid for as long as that lives.
template <class Signature>
class Callback;

template <class Result, class... Parameters>
class Callback<Result(Parameters...)> {
 public:
  template <class Function>
  Callback(const Function& function)
      : function_(&function),
        call_([](const void* self, Parameters... x) -> Result { return (*static_cast<const Function*>(self))(x...); }) {
  }

  Result operator()(Parameters... x) const { return call_(function_, x...); }

  /// The address of the code that is called, which is the same for all callables of one type.
  [[nodiscard]] uintptr_t code() const { return reinterpret_cast<uintptr_t>(call_); }

 private:
  const void* function_;
  Result (*call_)(const void*, Parameters...);
};

}  // namespace isokern::detail
