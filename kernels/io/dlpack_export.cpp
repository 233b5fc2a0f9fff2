// Lending an array to another library.
#include "core/support/fail.hpp"
#include "kernels/io/dlpack_names.hpp"

namespace isokern::detail {
namespace {

namespace dl = io::dl;

/// A tensor with all that it points to.
template <class Managed>
struct Exported {
  Loan loan;
  std::vector<int64_t> extents;
  Managed managed{};
};

template <class Managed>
void release(typename Managed::Public* tensor) {
  if (tensor != nullptr) delete static_cast<Exported<Managed>*>(reinterpret_cast<Managed*>(tensor)->manager_ctx);
}

template <class Managed>
Managed* lend(Loan loan, Location where) {
  const std::optional<dl::Place> place = io::place_of(loan.device);
  if (!place) {
    fail<DeviceError>(where,
                      "to_dlpack: expected an array on cpu, reference, cuda or hip, got one on {}; copy it to one of "
                      "these with to()",
                      loan.device.id());
  }
  loan.device.synchronize(where);
  hand_out(*loan.owner, where).wait(where);

  std::vector<int64_t> extents(loan.shape.begin(), loan.shape.end());
  auto* const exported = new Exported<Managed>{std::move(loan), std::move(extents)};
  // The offset goes into the pointer, since some consumers ignore byte_offset.
  exported->managed.dl_tensor = {.data = exported->loan.shape.size() > 0 ? exported->loan.data : nullptr,
                                 .device = *place,
                                 .ndim = exported->loan.shape.rank(),
                                 .dtype = io::data_type_of(exported->loan.type),
                                 .shape = exported->extents.data(),
                                 .strides = exported->loan.strides.data(),
                                 .byte_offset = 0};
  exported->managed.manager_ctx = exported;
  exported->managed.deleter = release<Managed>;
  return &exported->managed;
}

}  // namespace

DLManagedTensor* export_tensor(Loan loan, Location where) {
  if (!loan.writable) {
    fail<Error>(where,
                "to_dlpack: expected a writable array, since a DLManagedTensor cannot be marked read-only; use "
                "to_dlpack_versioned, or export a copy()");
  }
  return reinterpret_cast<DLManagedTensor*>(lend<dl::Managed>(std::move(loan), where));
}

DLManagedTensorVersioned* export_versioned_tensor(Loan loan, Location where) {
  const uint64_t flags = loan.writable ? 0 : dl::read_only_flag;
  auto* const tensor = lend<dl::Versioned>(std::move(loan), where);
  tensor->version = {dl::major_version, 0};
  tensor->flags = flags;
  return reinterpret_cast<DLManagedTensorVersioned*>(tensor);
}

}  // namespace isokern::detail
