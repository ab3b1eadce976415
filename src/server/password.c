#include "server/password.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>

static bool digest_of(struct text text, unsigned char digest[SHA256_DIGEST_LENGTH])
{
    return SHA256((const unsigned char *)text.data, text.size, digest) != NULL;
}

bool password_init(struct password *password, const char *secret)
{
    password->required = secret != NULL;
    return !secret || digest_of(text_of(secret), password->digest);
}

bool password_accepts(const struct password *password, struct text guess)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    return !password->required || (digest_of(guess, digest) &&
                                   CRYPTO_memcmp(digest, password->digest, sizeof digest) == 0);
}
