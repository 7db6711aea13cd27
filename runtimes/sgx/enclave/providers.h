#pragma once

#include <vector>

#include "enclave-common/providers/ipsec_mb.h"

namespace sealbench::sgx {

// CPUID faults in an enclave, so the host says what the CPU can do. A lie can only crash the
// enclave, which the host can do anyway.
AesLevel usable_level(AesLevel claimed_by_host);

// ipsec-mb, as natively, and the SDK's own.
std::vector<CryptoProvider> enclave_providers(AesLevel level);

}  // namespace sealbench::sgx
