#include "platform/http/pem.hpp"

#include <openssl/err.h>
#include <openssl/pem.h>

#include <memory>

namespace cellshare::http {
namespace {

template <typename Object>
std::shared_ptr<Object> read_pem(const std::string& text,
                                 Object* (*read)(BIO*, Object**, pem_password_cb*, void*),
                                 void (*release)(Object*)) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> input(
      BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free);
  std::string no_password;  // or OpenSSL would ask for one
  Object* found = read(input.get(), nullptr, nullptr, no_password.data());
  ERR_clear_error();
  return {found, release};
}

}  // namespace

std::string pem_problem(const std::string& authorities, const std::string& certificate,
                        const std::string& key) {
  if (!authorities.empty() && !read_pem(authorities, PEM_read_bio_X509, X509_free))
    return "the authority has no certificate";
  if (certificate.empty()) return "";
  const auto own = read_pem(certificate, PEM_read_bio_X509, X509_free);
  if (!own) return "the client's certificate cannot be read";
  const auto secret = read_pem(key, PEM_read_bio_PrivateKey, EVP_PKEY_free);
  if (!secret) return "the client's key is missing, encrypted or damaged";
  const bool paired = X509_check_private_key(own.get(), secret.get()) == 1;
  ERR_clear_error();
  return paired ? "" : "the client's key is not that of its certificate";
}

}  // namespace cellshare::http
