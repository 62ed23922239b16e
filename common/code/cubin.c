#include "common/code/cubin.h"

#include "common/code/elf_object.h"
#include "common/util.h"

#include <stdlib.h>

#define OPENING "// cubin "
#define MAX_LINE_BYTES 64

void hgd_cubins_write(const char *ptx, const struct hgd_cubin *cubins, size_t n, FILE *to)
{
    fputs(ptx, to);
    for (size_t i = 0; i < n; i++)
        fprintf(to, OPENING "%u %u %zu\n", cubins[i].gpu, cubins[i].toolkit, cubins[i].code.n);
    fputc('\0', to);
    for (size_t i = 0; i < n; i++)
        fwrite(cubins[i].code.data, 1, cubins[i].code.n, to);
}

/* Reads the last line of `*text` and cuts it off, if it describes machine code. */
static bool take_last(struct hgd_bytes *text, struct hgd_cubin *cubin)
{
    const uint8_t *before = text->n > 0 ? memrchr(text->data, '\n', text->n - 1) : NULL;
    size_t n = before ? (size_t)(text->data + text->n - before) - 1 : 0;
    char line[MAX_LINE_BYTES] = "";
    if (!before || n >= sizeof line)
        return false;
    memcpy(line, before + 1, n);
    text->n -= n;
    /* NOLINTNEXTLINE(cert-err34-c): the widths keep the numbers in range. */
    return sscanf(line, OPENING "%4u %4u %10zu", &cubin->gpu, &cubin->toolkit, &cubin->code.n) == 3;
}

static struct hgd_bytes text_of(struct hgd_bytes bytes)
{
    size_t limit = HGD_MIN(bytes.n, HGD_MAX_CONTAINER_BYTES);
    return (struct hgd_bytes){ bytes.data, strnlen((const char *)bytes.data, limit) };
}

hipError_t hgd_ptx_measure(struct hgd_bytes bytes, size_t *n_bytes, struct hgd_reason *why)
{
    struct hgd_bytes text = text_of(bytes);
    *n_bytes = text.n;
    size_t end = text.n + 1;
    for (struct hgd_cubin cubin; take_last(&text, &cubin); *n_bytes = end += cubin.code.n) {
        if (!hgd_bytes_hold(bytes, end, cubin.code.n))
            return hgd_fail(why, hipErrorInvalidImage,
                            "the machine code after the PTX is cut short");
    }
    return hipSuccess;
}

/* Code runs on later GPUs of its own major version. */
bool hgd_cubin_choose(const struct hgd_image *ptx, unsigned gpu, unsigned driver, void **code,
                      size_t *n_bytes)
{
    struct hgd_bytes text = text_of((struct hgd_bytes){ ptx->bytes, ptx->n_bytes });
    struct hgd_cubin best = { 0 };
    size_t end = ptx->n_bytes, n_text_bytes = text.n;
    for (struct hgd_cubin cubin; take_last(&text, &cubin) && cubin.code.n < end - n_text_bytes;) {
        end -= cubin.code.n;
        cubin.code.data = ptx->bytes + end;
        if (cubin.gpu / 10 == gpu / 10 && cubin.gpu <= gpu && cubin.gpu > best.gpu &&
            cubin.toolkit <= driver)
            best = cubin;
    }
    /* The driver trusts a file's offsets. */
    void *copy = best.code.n > 0 && hgd_elf_is_whole_cubin(best.code) ? malloc(best.code.n) : NULL;
    if (!copy)
        return false;
    *code = memcpy(copy, best.code.data, best.code.n);
    *n_bytes = best.code.n;
    return true;
}
