#include "enclave-common/null_device.h"

#include "enclave-common/design.h"

namespace sealbench::limits {
namespace {

const RegisterDesign kNullDevice([] {
  return Design{
      .name = "null-device",
      .summary = "Does nothing: the cost of the harness, with its checks and its clock.",
      .options = {},
      .image_blocks = [](uint64_t, const Options&) { return kFirstDesignBlock.value; },
      .mount = [](World&) -> std::unique_ptr<BlockDevice> {
        return std::make_unique<NullDevice>();
      },
      .payload = Payload::kZeros,
  };
});

}  // namespace
}  // namespace sealbench::limits
