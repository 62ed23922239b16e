#include "common/number_text.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

const char *hgd_scan_number(const char *text, uint64_t *out)
{
    char *end;
    errno = 0;
    *out = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    return isdigit((unsigned char)*text) && !errno ? end + strspn(end, " \t") : NULL;
}

bool hgd_scan_size(const char *text, uint64_t *out)
{
    static const char units[] = HGD_SIZE_UNITS;
    text = hgd_scan_number(text, out);
    if (!text || !*text)
        return text;
    const char *unit = strchr(units, toupper((unsigned char)*text++));
    if (!unit || (*text && strcasecmp(text, "i") != 0 && strcasecmp(text, "iB") != 0))
        return false;
    return !__builtin_mul_overflow(*out, UINT64_C(1) << (10 * (unit - units + 1)), out);
}
