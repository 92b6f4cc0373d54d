#include "common/encoding.h"

#include <ctype.h>

char *encode_base64(struct pool *pool, const char *text)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    size_t length = strlen(text);
    char *encoded = pool_alloc(pool, (length + 2) / 3 * 4 + 1);
    char *next = encoded;
    for (size_t at = 0; at < length; at += 3) {
        uint32_t group = 0;
        for (size_t i = 0; i < 3; i++)
            group = group << 8 | (at + i < length ? (unsigned char)text[at + i] : 0);
        for (size_t i = 0; i < 4; i++)
            *next++ = (char)(at + i <= length ? digits[group >> (18 - 6 * i) & 0x3f] : '=');
    }
    return encoded;
}

bool is_unreserved(int byte)
{
    return byte > 0 && byte < 0x80 && (isalnum(byte) || strchr("-._~", byte));
}

int decode_hex(const char *digits, size_t count)
{
    int value = 0;
    for (size_t i = 0; i < count; i++) {
        int digit = tolower((unsigned char)digits[i]);
        if (!isxdigit(digit))
            return -1;
        value = value << 4 | (isdigit(digit) ? digit - '0' : digit - 'a' + 10);
    }
    return value;
}

char *decode_percent(struct pool *pool, const char *text)
{
    char *decoded = pool_alloc(pool, strlen(text) + 1);
    for (char *next = decoded; *text; next++) {
        int byte = *text == '%' ? decode_hex(text + 1, 2) : -1;
        *next = (char)(byte > 0 ? byte : *text);
        text += byte > 0 ? 3 : 1;
    }
    return decoded;
}
