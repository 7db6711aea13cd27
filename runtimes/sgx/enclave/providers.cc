#include "runtimes/sgx/enclave/providers.h"

#include <sgx_tcrypto.h>
#include <sgx_utils.h>

#include <algorithm>

#include "enclave-common/codec.h"

// XTS and CBC are OpenSSL's. As a whole it does not link into an enclave, but its AES-NI object
// file does, and holds the code that the native runtime reaches through EVP.
extern "C" {
struct OpenSslAesKey {
  std::array<uint32_t, 60> round_keys;
  int rounds;
};
int aesni_set_encrypt_key(const uint8_t* key, int bits, OpenSslAesKey* schedule);
int aesni_set_decrypt_key(const uint8_t* key, int bits, OpenSslAesKey* schedule);
void aesni_xts_encrypt(const uint8_t* in, uint8_t* out, size_t bytes, const OpenSslAesKey* data,
                       const OpenSslAesKey* tweak, const uint8_t* unit);
decltype(aesni_xts_encrypt) aesni_xts_decrypt;
void aesni_cbc_encrypt(const uint8_t* in, uint8_t* out, size_t bytes, const OpenSslAesKey* schedule,
                       uint8_t* iv, int encrypts);
// Defining it here keeps OpenSSL's CPUID probe out. Zeros select the plain key schedule.
std::array<uint32_t, 10> OPENSSL_ia32cap_P{};
}

namespace sealbench::sgx {
namespace {

class AesNiXts final : public XtsCipher {
 public:
  static std::unique_ptr<XtsCipher> make(const Key& data_key, const Key& tweak_key) {
    auto xts = std::make_unique<AesNiXts>();
    aesni_set_encrypt_key(data_key.data(), 128, &xts->encryption_);
    aesni_set_decrypt_key(data_key.data(), 128, &xts->decryption_);
    aesni_set_encrypt_key(tweak_key.data(), 128, &xts->tweak_);
    return xts;
  }

  void encrypt(uint64_t unit, ByteView in, uint8_t* out) override {
    aesni_xts_encrypt(in.data(), out, in.size(), &encryption_, &tweak_, tweak_of(unit).data());
  }
  void decrypt(uint64_t unit, ByteView in, uint8_t* out) override {
    aesni_xts_decrypt(in.data(), out, in.size(), &decryption_, &tweak_, tweak_of(unit).data());
  }

 private:
  alignas(16) OpenSslAesKey encryption_{};
  alignas(16) OpenSslAesKey decryption_{};
  alignas(16) OpenSslAesKey tweak_{};
};

class AesNiCbc final : public CbcCipher {
 public:
  static std::unique_ptr<CbcCipher> make() { return std::make_unique<AesNiCbc>(); }

  void encrypt(const Key& key, const Iv& iv, ByteView in, uint8_t* out) override {
    aesni_set_encrypt_key(key.data(), 128, &schedule_);
    Iv chained = iv;
    aesni_cbc_encrypt(in.data(), out, in.size(), &schedule_, chained.data(), 1);
  }
  void decrypt(const Key& key, const Iv& iv, ByteView in, uint8_t* out) override {
    aesni_set_decrypt_key(key.data(), 128, &schedule_);
    Iv chained = iv;
    aesni_cbc_encrypt(in.data(), out, in.size(), &schedule_, chained.data(), 0);
  }

 private:
  alignas(16) OpenSslAesKey schedule_{};
};

uint32_t length_of(ByteView bytes) { return static_cast<uint32_t>(bytes.size()); }

// The SDK's one-shot calls expand the key every time. That is how its users pay, too.
class SdkGcm final : public GcmCipher {
 public:
  static std::unique_ptr<GcmCipher> make() { return std::make_unique<SdkGcm>(); }

  void set_key(const Key& key) override { std::copy(key.begin(), key.end(), key_); }

  Tag seal(const Nonce& nonce, ByteView associated, ByteView in, uint8_t* out) override {
    Tag tag{};
    const sgx_status_t status = sgx_rijndael128GCM_encrypt(
        &key_, in.data(), length_of(in), out, nonce.data(), sizeof nonce, associated.data(),
        length_of(associated), reinterpret_cast<sgx_aes_gcm_128bit_tag_t*>(tag.data()));
    ensure(status == SGX_SUCCESS, "the SDK encrypts");
    return tag;
  }

  bool open(const Nonce& nonce, ByteView associated, ByteView in, const Tag& tag,
            uint8_t* out) override {
    const sgx_status_t status = sgx_rijndael128GCM_decrypt(
        &key_, in.data(), length_of(in), out, nonce.data(), sizeof nonce, associated.data(),
        length_of(associated), reinterpret_cast<const sgx_aes_gcm_128bit_tag_t*>(tag.data()));
    ensure(status == SGX_SUCCESS || status == SGX_ERROR_MAC_MISMATCH, "the SDK decrypts");
    return status == SGX_SUCCESS;
  }

 private:
  sgx_aes_gcm_128bit_key_t key_{};
};

Digest sdk_sha256(ByteView bytes) {
  static constexpr uint8_t kNothing = 0;  // The SDK rejects a null pointer even for no bytes.
  Digest digest{};
  const sgx_status_t status =
      sgx_sha256_msg(bytes.empty() ? &kNothing : bytes.data(), length_of(bytes),
                     reinterpret_cast<sgx_sha256_hash_t*>(digest.data()));
  ensure(status == SGX_SUCCESS, "the SDK hashes");
  return digest;
}

}  // namespace

AesLevel usable_level(AesLevel claimed_by_host) {
  // On hardware, a register that the enclave's XFRM leaves out faults even if the CPU has it.
  const uint64_t xfrm = sgx_self_report()->body.attributes.xfrm;
  if ((xfrm & SGX_XFRM_AVX512) == SGX_XFRM_AVX512) return claimed_by_host;
  return std::min(claimed_by_host,
                  (xfrm & SGX_XFRM_AVX) == SGX_XFRM_AVX ? AesLevel::kAvx2 : AesLevel::kSse);
}

std::vector<CryptoProvider> enclave_providers([[maybe_unused]] AesLevel level) {
  const CryptoProvider sdk{"sgx-sdk",      "sgx_tcrypto",  SdkGcm::make,
                           AesNiXts::make, AesNiCbc::make, sdk_sha256};
  std::vector<CryptoProvider> providers;
#ifdef SEALBENCH_HAVE_IPSEC_MB

  if (const auto fast = ipsec_mb_provider(level, sdk)) providers.push_back(*fast);
#endif
  providers.push_back(sdk);
  return providers;
}

}  // namespace sealbench::sgx
