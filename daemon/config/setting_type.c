#include "daemon/config/setting_type.h"

#include "common/number_text.h"
#include "proto/control.h"
#include "proto/net/url.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <pwd.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define MIN_ARENA_BYTES (32 * HGD_GIB)
#define SHORTEST_S 0.1
#define OUT_OF_MEMORY "out of memory"

const struct hgd_range hgd_usable_addresses = { HGD_GRAIN, (UINT64_C(1) << 47) - 2 * HGD_GRAIN };

__attribute__((format(printf, 1, 2))) static const char *mistake(const char *format, ...)
{
    static char text[256];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    return text;
}

static const char *parse_switch(const struct hgd_setting *setting, const char *text, void *field)
{
    (void)setting;
    static const char *const words[] = { "no", "yes", "false", "true", "off", "on", "0", "1" };
    for (size_t i = 0; i < HGD_COUNT(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *(bool *)field = i % 2;
            return NULL;
        }
    }
    return "it must be yes or no";
}

static void print_switch(const struct hgd_setting *setting, const void *field, FILE *file)
{
    fprintf(file, "%s = %s\n", setting->name, *(const bool *)field ? "yes" : "no");
}

static const char *parse_word(const struct hgd_setting *setting, const char *text, void *field)
{
    char list[128] = "";
    for (unsigned i = 0; setting->words[i]; i++) {
        if (strcasecmp(text, setting->words[i]) == 0) {
            *(unsigned *)field = i;
            return NULL;
        }
        const char *joint = setting->words[i + 1] ? ", " : " or ";
        size_t n = strlen(list);
        snprintf(list + n, sizeof list - n, "%s%s", i > 0 ? joint : "", setting->words[i]);
    }
    return mistake("it must be %s", list);
}

static void print_word(const struct hgd_setting *setting, const void *field, FILE *file)
{
    fprintf(file, "%s = %s\n", setting->name, setting->words[*(const unsigned *)field]);
}

static bool scan_unlimited(const struct hgd_setting *setting, const char *text, uint64_t *out)
{
    *out = HGD_UNLIMITED;
    return setting->max == HGD_UNLIMITED && strcasecmp(text, "unlimited") == 0;
}

static const char *parse_count(const struct hgd_setting *setting, const char *text, void *field)
{
    uint64_t *n = field;
    if (scan_unlimited(setting, text, n))
        return NULL;
    text = hgd_scan_number(text, n);
    if (text && !*text && *n >= setting->min && *n <= setting->max)
        return NULL;
    if (setting->max == HGD_UNLIMITED)
        return mistake("it must be a whole number from %" PRIu64 ", or unlimited", setting->min);
    return mistake("it must be a whole number from %" PRIu64 " to %" PRIu64, setting->min,
                   setting->max);
}

static void print_count(const struct hgd_setting *setting, const void *field, FILE *file)
{
    uint64_t n = *(const uint64_t *)field;
    if (n == HGD_UNLIMITED)
        fprintf(file, "%s = unlimited\n", setting->name);
    else
        fprintf(file, "%s = %" PRIu64 "\n", setting->name, n);
}

static const char *parse_size(const struct hgd_setting *setting, const char *text, void *field)
{
    uint64_t *n = field;
    if (scan_unlimited(setting, text, n))
        return NULL;
    if (!hgd_scan_size(text, n))
        return "it must be " HGD_SIZE_HINT ", or unlimited";
    return *n >= setting->min ? NULL
                              : mistake("it must be at least %" PRIu64 "M", setting->min / HGD_MIB);
}

static void print_size(const struct hgd_setting *setting, const void *field, FILE *file)
{
    uint64_t n = *(const uint64_t *)field;
    size_t power = 0;
    for (; n > 0 && n % 1024 == 0 && power < strlen(HGD_SIZE_UNITS); power++)
        n /= 1024;
    if (power == 0)
        print_count(setting, field, file);
    else
        fprintf(file, "%s = %" PRIu64 "%c\n", setting->name, n, HGD_SIZE_UNITS[power - 1]);
}

static const char *parse_size_or_auto(const struct hgd_setting *setting, const char *text,
                                      void *field)
{
    uint64_t *n = field;
    *n = HGD_AUTO;
    if (strcasecmp(text, "auto") == 0)
        return NULL;
    return hgd_scan_size(text, n) ? parse_size(setting, text, field)
                                  : "it must be " HGD_SIZE_HINT ", or auto";
}

static void print_size_or_auto(const struct hgd_setting *setting, const void *field, FILE *file)
{
    if (*(const uint64_t *)field == HGD_AUTO)
        fprintf(file, "%s = auto\n", setting->name);
    else
        print_size(setting, field, file);
}

static const char *parse_percent(const struct hgd_setting *setting, const char *text, void *field)
{
    (void)setting;
    uint64_t *n = field;
    text = hgd_scan_number(text, n);
    return text && strcmp(text, "%") == 0 && *n >= 1 && *n <= 100
               ? NULL
               : "it must be a whole percentage from 1% to 100%";
}

static void print_percent(const struct hgd_setting *setting, const void *field, FILE *file)
{
    fprintf(file, "%s = %" PRIu64 "%%\n", setting->name, *(const uint64_t *)field);
}

static const char *parse_seconds(const struct hgd_setting *setting, const char *text, void *field)
{
    char *end;
    double seconds = strtod(text, &end);
    bool is_none = seconds == 0 && setting->min == 0;
    if (*end || !(is_none || (seconds >= SHORTEST_S && seconds <= (double)setting->max)))
        return mistake("it must be a number of seconds from %g to %" PRIu64 "%s", SHORTEST_S,
                       setting->max, setting->min == 0 ? ", or 0" : "");
    *(uint64_t *)field = (uint64_t)llround(seconds * 1000);
    return NULL;
}

static void print_seconds(const struct hgd_setting *setting, const void *field, FILE *file)
{
    fprintf(file, "%s = %.12g\n", setting->name, (double)*(const uint64_t *)field / 1000);
}

static void free_text(void *field)
{
    free(*(char **)field);
    *(char **)field = NULL;
}

static const char *parse_text(const struct hgd_setting *setting, const char *text, void *field)
{
    (void)setting;
    free_text(field);
    *(char **)field = strdup(text);
    return *(char **)field ? NULL : OUT_OF_MEMORY;
}

static void print_text(const struct hgd_setting *setting, const void *field, FILE *file)
{
    if (*(char *const *)field)
        fprintf(file, "%s = %s\n", setting->name, *(char *const *)field);
}

static const char *parse_endpoint(const struct hgd_setting *setting, const char *text, void *field)
{
    char url[HGD_MAX_URL_BYTES];
    if ((size_t)snprintf(url, sizeof url, "tcp://%s", text) >= sizeof url ||
        hgd_url_parse(url, &(struct hgd_url){ 0 }))
        return "it must look like 127.0.0.1:9410";
    return parse_text(setting, text, field);
}

static const char *parse_pool(const struct hgd_setting *setting, const char *text, void *field)
{
    (void)setting;
    return hgd_pool_name_parse(text, field);
}

static void print_pool(const struct hgd_setting *setting, const void *field, FILE *file)
{
    if (*(const char *)field)
        fprintf(file, "%s = %s\n", setting->name, (const char *)field);
}

/* Other keys take lists so, but here it would name one socket, in a folder with an odd name. */
static bool looks_like_list(const char *text)
{
    return strstr(text, ",/") || strstr(text, " /") || strstr(text, "\t/");
}

static const char *parse_address(const struct hgd_setting *setting, const char *text, void *field)
{
    struct hgd_texts *texts = field;
    const char *wrong = NULL;
    if (looks_like_list(text))
        wrong = "it takes one address; repeat it for each";
    else if (hgd_address_is_url(text))
        wrong = hgd_url_parse(text, &(struct hgd_url){ 0 });
    else if (strlen(text) > HGD_MAX_ADDRESS_LENGTH)
        wrong = "the path is too long for a socket";
    for (size_t i = 0; i < texts->n; i++)
        if (strcmp(texts->at[i], text) == 0)
            wrong = "it is given twice";
    if (wrong || texts->n == HGD_MAX_LISTENERS)
        return wrong ?: "there are too many addresses";
    if (!HGD_RESERVE(texts->at, texts->capacity, texts->n + 1))
        return OUT_OF_MEMORY;
    return parse_text(setting, text, (void *)&texts->at[texts->n++]);
}

static const char *parse_socket(const struct hgd_setting *setting, const char *text, void *field)
{
    return hgd_address_is_url(text)
               ? "a network address goes under [daemon]; there a token-file names the tenant"
               : parse_address(setting, text, field);
}

static void print_texts(const struct hgd_setting *setting, const void *field, FILE *file)
{
    const struct hgd_texts *texts = field;
    for (size_t i = 0; i < texts->n; i++)
        print_text(setting, (const void *)&texts->at[i], file);
}

static void free_texts(void *field)
{
    struct hgd_texts *texts = field;
    for (size_t i = 0; i < texts->n; i++)
        free(texts->at[i]);
    free((void *)texts->at);
    *texts = (struct hgd_texts){ 0 };
}

/* Items are separated by commas or blanks. */
static const char *parse_list(const char *text, struct hgd_numbers *list,
                              const char *(*parse_item)(const char *item, uint64_t *out))
{
    static const char separators[] = "," HGD_BLANKS;
    size_t n_before = list->n;
    for (size_t length; *(text += strspn(text, separators)); text += length) {
        char item[128];
        length = strcspn(text, separators);
        snprintf(item, sizeof item, "%.*s", (int)length, text);
        uint64_t number;
        const char *wrong = parse_item(item, &number);
        for (size_t i = 0; i < list->n && !wrong; i++)
            if (list->at[i] == number)
                wrong = mistake("%s is given twice", item);
        if (wrong || list->n == HGD_COUNT(list->at))
            return wrong ?: "the list is too long";
        list->at[list->n++] = (uint32_t)number;
    }
    return list->n > n_before ? NULL : "the list is empty";
}

static const char *parse_user(const char *item, uint64_t *out)
{
    const char *rest = hgd_scan_number(item, out);
    if (rest && !*rest && *out < UINT32_MAX)
        return NULL;
    const struct passwd *account = getpwnam(item);
    *out = account ? account->pw_uid : 0;
    return account ? NULL : mistake("there is no user %s", item);
}

static const char *parse_users(const struct hgd_setting *setting, const char *text, void *field)
{
    (void)setting;
    return parse_list(text, field, parse_user);
}

static const char *parse_device(const char *item, uint64_t *out)
{
    item = hgd_scan_number(item, out);
    return item && !*item && *out < HGD_MAX_DEVICES
               ? NULL
               : "it must be auto, all, or the numbers of devices, as in 0,1";
}

static const char *parse_devices(const struct hgd_setting *setting, const char *text, void *field)
{
    (void)setting;
    struct hgd_numbers *list = field;
    list->is_auto = strcasecmp(text, "auto") == 0;
    return list->is_auto || strcasecmp(text, "all") == 0 ? NULL
                                                         : parse_list(text, list, parse_device);
}

static void print_numbers(const struct hgd_setting *setting, const void *field, FILE *file)
{
    const struct hgd_numbers *list = field;
    if (list->n == 0 && !list->is_auto)
        return;
    fprintf(file, "%s = %s", setting->name, list->is_auto ? "auto" : "");
    for (size_t i = 0; i < list->n; i++)
        fprintf(file, "%s%u", i > 0 ? "," : "", list->at[i]);
    fputc('\n', file);
}

static const char *parse_arena(const struct hgd_setting *setting, const char *text, void *field)
{
    (void)setting;
    struct hgd_range *arena = field;
    const char *rest = hgd_scan_number(text, &arena->address);
    if (!rest || (*rest && (*rest != ',' || !hgd_scan_size(rest + 1 + strspn(rest + 1, HGD_BLANKS),
                                                           &arena->n_bytes))))
        return "it must look like 0x200000000000 or 0x200000000000,48T";
    if (arena->n_bytes < MIN_ARENA_BYTES)
        return "the size must be at least 32G";
    if ((arena->address | arena->n_bytes) % HGD_GRAIN)
        return "the start and the size must be multiples of 2 MiB";
    if (!hgd_range_holds(&hgd_usable_addresses, arena->address, arena->n_bytes))
        return "it does not fit in a process's 47 bits of addresses";
    return NULL;
}

static void print_arena(const struct hgd_setting *setting, const void *field, FILE *file)
{
    const struct hgd_range *arena = field;
    fprintf(file, "%s = %#" PRIx64 ",%" PRIu64 "M\n", setting->name, arena->address,
            arena->n_bytes / HGD_MIB);
}

#define TYPE(name, parser, printer, ...)                                                           \
    const struct hgd_setting_type name = { .parse = (parser), .print = (printer), __VA_ARGS__ }

TYPE(hgd_type_switch, parse_switch, print_switch);
TYPE(hgd_type_word, parse_word, print_word);
TYPE(hgd_type_count, parse_count, print_count);
TYPE(hgd_type_size, parse_size, print_size);
TYPE(hgd_type_size_or_auto, parse_size_or_auto, print_size_or_auto);
TYPE(hgd_type_percent, parse_percent, print_percent);
TYPE(hgd_type_seconds, parse_seconds, print_seconds);
TYPE(hgd_type_text, parse_text, print_text, .fini = free_text);
TYPE(hgd_type_path, parse_text, print_text, .fini = free_text, .is_path = true);
TYPE(hgd_type_endpoint, parse_endpoint, print_text, .fini = free_text);
TYPE(hgd_type_pool_name, parse_pool, print_pool);
TYPE(hgd_type_addresses, parse_address, print_texts, .fini = free_texts, .repeats = true,
     .is_path = true);
TYPE(hgd_type_sockets, parse_socket, print_texts, .fini = free_texts, .repeats = true,
     .is_path = true);
TYPE(hgd_type_users, parse_users, print_numbers, .repeats = true);
TYPE(hgd_type_device_list, parse_devices, print_numbers);
TYPE(hgd_type_arena, parse_arena, print_arena);
