// A copy between two OpenCL devices returns while its source is still blocked. CTest provides the devices.
#include "backends/opencl/api.hpp"
#include "tests/support.hpp"

namespace opencl_peers_tests {

TEST_CASE("the host does not wait for a copy between two OpenCL devices", "[.peers]") {
  namespace cl = ik::opencl;
  const ik::Device from = ik::device("opencl:0");
  const auto source = ik::full<int32_t>(5 << 20, 3, from);
  const auto target = ik::zeros<int32_t>(source.shape(), ik::device("opencl:1"));
  const auto gate = cl::create("a test", cl::api().clCreateUserEvent, static_cast<cl_context>(from.native().context));
  auto* const awaited = gate.get();
  REQUIRE(cl::api().clEnqueueBarrierWithWaitList(static_cast<cl_command_queue>(from.native().queue), 1, &awaited,
                                                 nullptr) == CL_SUCCESS);
  const ik::Event copied = target.copy_from(source);
  CHECK_FALSE(copied.done());
  REQUIRE(cl::api().clSetUserEventStatus(awaited, CL_COMPLETE) == CL_SUCCESS);
  CHECK(ik::all(target == 3).item());
}

}  // namespace opencl_peers_tests
