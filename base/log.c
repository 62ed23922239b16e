#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

const char *hgd_log_name = "hipgraph";

void hgd_log(const char *format, ...)
{
    char text[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);

    char line[4 * sizeof text];
    size_t n = 0;
    for (const char *c = text; *c; c++) {
        unsigned char byte = (unsigned char)*c;
        if (byte < ' ' || byte == 0x7f)
            n += (size_t)snprintf(line + n, sizeof line - n, "\\x%02x", byte);
        else
            line[n++] = *c;
    }
    fprintf(stderr, "%s: %.*s\n", hgd_log_name, (int)n, line);
}
