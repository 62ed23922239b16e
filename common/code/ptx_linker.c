#include "common/code/ptx_linker.h"

#include "common/util.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CONSTANT(name, value) HGD_##name = (value),
enum {
    HGD_PTX_LINKER_CONSTANTS(CONSTANT)
};

char *hgd_ptx_forbid_unrolling(const char *text)
{
    static const char header_end[] = "\n.address_size 64\n";
    const char *found = strstr(text, header_end);
    int n_header = found ? (int)(found - text + strlen(header_end)) : 0;
    char *out;
    return asprintf(&out, "%.*s.pragma \"nounroll\";\n%s", n_header, text, text + n_header) < 0
               ? NULL
               : out;
}

hipError_t hgd_ptx_link(const struct hgd_ptx_linker *linker, const struct hgd_image *ptx,
                        void **cubin, size_t *n_bytes, struct hgd_reason *log)
{
    memset(log->text, 0, sizeof log->text);
    int keys[] = { HGD_CU_JIT_ERROR_LOG_BUFFER, HGD_CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES };
    void *values[] = { log->text, hgd_pointer(sizeof log->text - 1) };
    void *state = NULL, *linked = NULL;
    hipError_t code = linker->cuLinkCreate_v2(HGD_COUNT(keys), keys, values, &state);
    if (code)
        return code;
    char *text = hgd_ptx_forbid_unrolling((const char *)ptx->bytes);
    code = text ? linker->cuLinkAddData_v2(state, HGD_CU_JIT_INPUT_PTX, text, strlen(text) + 1,
                                           "code", 0, NULL, NULL)
                : hipErrorOutOfMemory;
    code = code ?: linker->cuLinkComplete(state, &linked, n_bytes);
    free(text);
    if (!code) {
        *cubin = malloc(*n_bytes);
        if (*cubin)
            memcpy(*cubin, linked, *n_bytes);
        else
            code = hipErrorOutOfMemory;
    }
    (void)linker->cuLinkDestroy(state);
    return code;
}
