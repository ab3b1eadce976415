/* Checks a password in a time that tells nothing about it, not even its length. Any thread. */
#pragma once

#include "base/text.h"

struct password {
    bool required;
    unsigned char digest[32];
};

/* NULL is no password. Returns false if the digest cannot be made. */
bool password_init(struct password *password, const char *secret);

/* With no password, any guess is right. */
bool password_accepts(const struct password *password, struct text guess);
