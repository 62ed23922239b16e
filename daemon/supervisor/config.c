#include "daemon/supervisor/config.h"

#include "base/log.h"
#include "daemon/supervisor/address.h"
#include "daemon/supervisor/gateway.h"
#include "net/url.h"
#include "proto/control.h"
#include "proto/protocol.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <ini.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXIT_USAGE 2
#define MAX_CPU_DEVICES 64
#define ARENA_BYTES (40 * 1024 * HGD_GIB)
#define MIN_ARENA_BYTES (32 * HGD_GIB)
#define BLANKS " \t\r\n"

struct hgd_config hgd_config = {
    .network.timeout_ms = 10000,
    .backend = "auto",
    .n_cpu_devices = 1,
    .arena = { UINT64_C(0x200000000000), ARENA_BYTES },
    .has_spare = true,
    .kernel_timeout_ms = 600000,
    .ready_fd = -1,
};

static const char usage[] =
    "usage: hipgraphd [OPTION]...\n"
    "Owns this machine's GPUs and runs HIP programs' work on them. Stays in the foreground.\n"
    "\n"
    "  --config FILE        read settings from FILE; options override it\n"
    "  --listen ADDRESS     a socket's path, tcp://HOST:PORT or tls+tcp://HOST:PORT; may be\n"
    "                       repeated (default " HGD_DEFAULT_ADDRESS ")\n"
    "  --tls-certificate FILE, --tls-key FILE\n"
    "                       what the daemon shows to clients of tls+tcp://\n"
    "  --tls-client-ca FILE require of those a certificate from this authority\n"
    "  --allow-plaintext    let tcp:// be other than a loopback address\n"
    "  --peer-timeout S     a network peer that is silent for S seconds is gone (default 10)\n"
    "  --backend NAME       auto, rocm, cuda or cpu; auto, the default, takes the CPU only\n"
    "                       where there is no GPU\n"
    "  --cpu-devices N      how many devices the cpu back end has (default 1)\n"
    "  --rocm-library PATH  ROCm's own libamdhip64, if it is not in a usual place\n"
    "  --plain-memory       let the driver choose device addresses\n"
    "  --arena START[,SIZE] the addresses to give out (default 0x200000000000,40T)\n"
    "  --spare-worker WORD  whether one waits to take over after a fault (default yes)\n"
    "  --kernel-timeout S   stop work that shows no progress for S seconds; 0 is for never\n"
    "                       (default 600)\n"
    "  --quiet              do not announce start and stop\n"
    "  --ready-fd N         once ready, write a newline to descriptor N and close it\n"
    "  --check              only check the settings, and print them\n"
    "  --help, --version\n";

/* Each parser returns NULL, or what is wrong with the value. */

static const char *parse_switch(const char *value, bool *out)
{
    static const char *const words[] = { "no", "yes", "false", "true", "off", "on", "0", "1" };
    for (size_t i = 0; i < HGD_COUNT(words); i++) {
        if (strcasecmp(value, words[i]) == 0) {
            *out = i % 2;
            return NULL;
        }
    }
    return "it must be yes or no";
}

/* Decimal, or hexadecimal after 0x. Returns what follows, or NULL if there is no such number. */
static const char *scan_number(const char *text, uint64_t *out)
{
    char *end;
    errno = 0;
    *out = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    return isdigit((unsigned char)*text) && !errno ? end + strspn(end, BLANKS) : NULL;
}

static bool scan_whole(const char *text, uint64_t min, uint64_t max, uint64_t *out)
{
    text = scan_number(text, out);
    return text && !*text && *out >= min && *out <= max;
}

/* 8G, 8Gi and 8GiB are the same. 8GB is refused, as it may mean powers of ten. */
static bool scan_size(const char *text, uint64_t *out)
{
    static const char units[] = "KMGT";
    text = scan_number(text, out);
    if (!text || !*text)
        return text;
    const char *unit = strchr(units, toupper((unsigned char)*text++));
    if (!unit || (*text && strcasecmp(text, "i") != 0 && strcasecmp(text, "iB") != 0))
        return false;
    return !__builtin_mul_overflow(*out, UINT64_C(1) << (10 * (unit - units + 1)), out);
}

static const char *parse_text(const char *value, char **out)
{
    free(*out);
    *out = strdup(value);
    return *out ? NULL : "out of memory";
}

static const char *parse_url(const char *value)
{
    struct hgd_network_config *network = &hgd_config.network;
    if (network->n_urls == HGD_MAX_LISTENERS)
        return "there are too many addresses";
    network->urls[network->n_urls] = NULL;
    return hgd_url_parse(value, &(struct hgd_url){ 0 })
               ?: parse_text(value, &network->urls[network->n_urls++]);
}

static const char *parse_tls_certificate(const char *value)
{
    return parse_text(value, &hgd_config.network.certificate);
}

static const char *parse_tls_key(const char *value)
{
    return parse_text(value, &hgd_config.network.key);
}

static const char *parse_tls_client_ca(const char *value)
{
    return parse_text(value, &hgd_config.network.client_authority);
}

static const char *parse_allow_plaintext(const char *value)
{
    return parse_switch(value, &hgd_config.network.allows_plaintext);
}

static const char *parse_peer_timeout(const char *value)
{
    char *end;
    double seconds = strtod(value, &end);
    if (*end || !(seconds >= 0.1 && seconds <= 86400))
        return "it must be a number of seconds from 0.1 to 86400";
    hgd_config.network.timeout_ms = (uint32_t)(seconds * 1000);
    return NULL;
}

static const char *parse_listen(const char *value)
{
    if (hgd_address_is_url(value))
        return parse_url(value);
    if (strlen(value) > HGD_MAX_ADDRESS_LENGTH)
        return "the path is too long for a socket";
    for (size_t i = 0; i < hgd_config.n_listen; i++)
        if (strcmp(hgd_config.listen[i], value) == 0)
            return "it is given twice";
    if (hgd_config.n_listen == HGD_MAX_LISTENERS)
        return "there are too many addresses";
    hgd_config.listen[hgd_config.n_listen] = strdup(value);
    return hgd_config.listen[hgd_config.n_listen++] ? NULL : "out of memory";
}

static const char *parse_backend(const char *value)
{
    static const char *const names[] = { "auto", "rocm", "cuda", "cpu" };
    for (size_t i = 0; i < HGD_COUNT(names); i++) {
        if (strcasecmp(value, names[i]) == 0) {
            hgd_config.backend = names[i];
            return NULL;
        }
    }
    return "it must be auto, rocm, cuda or cpu";
}

static const char *parse_cpu_devices(const char *value)
{
    uint64_t n;
    if (!scan_whole(value, 1, MAX_CPU_DEVICES, &n))
        return "it must be a whole number from 1 to 64";
    hgd_config.n_cpu_devices = (unsigned)n;
    return NULL;
}

static const char *parse_rocm_library(const char *value)
{
    return parse_text(value, &hgd_config.rocm_library);
}

static const char *parse_plain_memory(const char *value)
{
    return parse_switch(value, &hgd_config.plain_memory);
}

static const char *parse_quiet(const char *value)
{
    return parse_switch(value, &hgd_config.quiet);
}

static const char *parse_spare_worker(const char *value)
{
    return parse_switch(value, &hgd_config.has_spare);
}

static const char *parse_kernel_timeout(const char *value)
{
    char *end;
    double seconds = strtod(value, &end);
    if (*end || !(seconds == 0 || (seconds >= 0.1 && seconds <= 1e9)))
        return "it must be a number of seconds, at least 0.1, or 0 for no limit";
    hgd_config.kernel_timeout_ms = (uint64_t)(seconds * 1000);
    return NULL;
}

static const char *parse_arena(const char *value)
{
    struct hgd_range arena = { .n_bytes = ARENA_BYTES };
    const char *rest = scan_number(value, &arena.address);
    if (!rest || (*rest && (*rest != ',' ||
                            !scan_size(rest + 1 + strspn(rest + 1, BLANKS), &arena.n_bytes))))
        return "it must look like 0x200000000000 or 0x200000000000,40T";
    if (arena.n_bytes < MIN_ARENA_BYTES)
        return "the size must be at least 32G";
    if ((arena.address | arena.n_bytes) % HGD_GRAIN)
        return "the start and the size must be multiples of 2 MiB";
    if (!hgd_range_holds(&hgd_address_space, arena.address, arena.n_bytes))
        return "it does not fit in a process's 47 bits of addresses";
    hgd_config.arena = arena;
    return NULL;
}

/* Each is a key of [daemon] and an option. */
static const struct setting {
    const char *name;
    const char *(*parse)(const char *value);
    bool is_switch, repeats;
} settings[] = {
    { "listen", parse_listen, .repeats = true },
    { "tls-certificate", parse_tls_certificate, .is_switch = false },
    { "tls-key", parse_tls_key, .is_switch = false },
    { "tls-client-ca", parse_tls_client_ca, .is_switch = false },
    { "allow-plaintext", parse_allow_plaintext, .is_switch = true },
    { "peer-timeout", parse_peer_timeout, .is_switch = false },
    { "backend", parse_backend, .is_switch = false },
    { "cpu-devices", parse_cpu_devices, .is_switch = false },
    { "rocm-library", parse_rocm_library, .is_switch = false },
    { "plain-memory", parse_plain_memory, .is_switch = true },
    { "arena", parse_arena, .is_switch = false },
    { "spare-worker", parse_spare_worker, .is_switch = false },
    { "kernel-timeout", parse_kernel_timeout, .is_switch = false },
    { "quiet", parse_quiet, .is_switch = true },
};

static const char *apply(const struct setting *setting, const char *value)
{
    return *value ? setting->parse(value) : "it needs a value";
}

struct reader {
    const char *path;
    FILE *file;
    int line;
    int set_on_line[HGD_COUNT(settings)];
};

__attribute__((format(printf, 2, 3))) static _Noreturn void refuse(const struct reader *reader,
                                                                   const char *format, ...)
{
    char cause[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(cause, sizeof cause, format, args);
    va_end(args);
    hgd_log("%s:%d: %s", reader->path, reader->line, cause);
    exit(EXIT_USAGE);
}

/* inih says nothing of a section without keys, nor of what follows its name. */
static void check_section(const struct reader *reader, const char *line)
{
    const char *name = line + 1 + strspn(line + 1, BLANKS);
    const char *end = strchr(name, ']');
    if (!end)
        refuse(reader, "the section's name has no closing ]");
    int length = (int)(end - name);
    while (length > 0 && isblank((unsigned char)name[length - 1]))
        length--;
    if (strncasecmp(name, "tenant", strlen("tenant")) == 0)
        refuse(reader,
               "[tenant] sections are not supported; each user is a tenant, without limits");
    if (length != strlen("daemon") || strncasecmp(name, "daemon", length) != 0)
        refuse(reader, "unknown section [%.*s]; settings go under [daemon]", length, name);
    if (!strchr(";#", end[1 + strspn(end + 1, BLANKS)]))
        refuse(reader, "only a comment may follow [daemon] on its line");
}

static char *read_line(char *line, int n_bytes, void *data)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    struct reader *reader = data;
    reader->line++;
    int n = 0;
    for (int c = 0; c != '\n' && (c = getc(reader->file)) != EOF; line[n++] = (char)c) {
        if (c == '\0')
            refuse(reader, "the line has a zero byte; save the file as UTF-8 text");
        if (n == n_bytes - 1)
            refuse(reader, "the line is too long");
        if (n > 0 && line[n - 1] == '\r' && c != '\n' && c != '\r')
            refuse(reader, "a line ends with CR alone; save the file with LF or CRLF");
    }
    if (ferror(reader->file))
        refuse(reader, "%s", strerror(errno));
    line[n] = '\0';

    const char *start = line;
    if (reader->line == 1 && strncmp(line, byte_order_mark, strlen(byte_order_mark)) == 0)
        start += strlen(byte_order_mark);
    start += strspn(start, BLANKS);
    if (*start == '[')
        check_section(reader, start);
    return n > 0 ? line : NULL;
}

/* Returns the value without its quotes or its comment. */
static char *bare_value(const struct reader *reader, char *value)
{
    if (*value == '"' || *value == '\'') {
        char *end = strchr(value + 1, *value);
        if (!end || !strchr(";#", end[1 + strspn(end + 1, BLANKS)]))
            refuse(reader, "the quotes must enclose the whole value");
        *end = '\0';
        return value + 1;
    }
    size_t n = 0;
    for (size_t i = 0; value[i]; i++) {
        if (strchr(";#", value[i]) && (i == 0 || isblank((unsigned char)value[i - 1])))
            break;
        if (!isblank((unsigned char)value[i]))
            n = i + 1;
    }
    value[n] = '\0';
    return value;
}

static int take_key(void *data, const char *section, const char *key, const char *text)
{
    static const char *const unsupported[] = { "metrics" };
    struct reader *reader = data;
    if (!*section)
        refuse(reader, "'%s' must come after a line that says [daemon]", key);
    for (size_t i = 0; i < HGD_COUNT(unsupported); i++)
        if (strcasecmp(key, unsupported[i]) == 0)
            refuse(reader, "%s is not supported", key);

    size_t i = 0;
    while (i < HGD_COUNT(settings) && strcasecmp(key, settings[i].name) != 0)
        i++;
    if (i == HGD_COUNT(settings))
        refuse(reader, "unknown key '%s'; the keys are the names of hipgraphd's options", key);
    if (reader->set_on_line[i] && !settings[i].repeats)
        refuse(reader, "%s is already set on line %d", key, reader->set_on_line[i]);
    reader->set_on_line[i] = reader->line;

    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", text);
    const char *value = bare_value(reader, copy);
    const char *mistake = apply(&settings[i], value);
    /* The working folder means nothing to a file, and a path that looks relative is often garbled.
     */
    if (!mistake && settings[i].parse == parse_listen && *value != '/' &&
        !hgd_address_is_url(value))
        mistake = "the path must start with /";
    if (mistake)
        refuse(reader, "%s = '%s': %s", key, value, mistake);
    return 1;
}

static void read_file(const char *path)
{
    struct reader reader = { .path = path, .file = fopen(path, "re") };
    if (!reader.file) {
        hgd_log("cannot read %s: %s", path, strerror(errno));
        exit(EXIT_USAGE);
    }
    ini_allow_multiline = false;
    ini_allow_inline_comments = false; /* They would cut into quotes. */
    ini_stop_on_first_error = true;
    ini_max_line = PATH_MAX;
    if (ini_parse_stream(read_line, &reader, take_key, &reader) != 0)
        refuse(&reader, "expected 'key = value', a [section] or a comment");
    fclose(reader.file);
}

/* Below these, an option is its index in `settings`. */
enum {
    CONFIG = 256,
    READY_FD,
    CHECK,
    HELP,
    VERSION
};

static int next_option(int argc, char **argv)
{
    static struct option options[HGD_COUNT(settings) + 6] = {
        [HGD_COUNT(settings)] = { "config", required_argument, NULL, CONFIG },
        { "ready-fd", required_argument, NULL, READY_FD },
        { "check", no_argument, NULL, CHECK },
        { "help", no_argument, NULL, HELP },
        { "version", no_argument, NULL, VERSION },
    };
    for (size_t i = 0; i < HGD_COUNT(settings); i++) {
        int has_arg = settings[i].is_switch ? optional_argument : required_argument;
        options[i] = (struct option){ settings[i].name, has_arg, NULL, (int)i };
    }
    const char *word = argv[HGD_MAX(optind, 1)];
    int option = getopt_long(argc, argv, "+:h", options, NULL);
    if (option == ':')
        hgd_log("%s needs a value", word);
    else if (option == '?' || (option == -1 && optind < argc))
        hgd_log("unknown option '%s'; see hipgraphd --help", word);
    else
        return option == 'h' ? HELP : option;
    exit(EXIT_USAGE);
}

static void take_option(const struct setting *setting, const char *value)
{
    const char *mistake = apply(setting, value);
    if (mistake) {
        hgd_log("--%s '%s': %s", setting->name, value, mistake);
        exit(EXIT_USAGE);
    }
}

static void take_ready_fd(const char *value)
{
    uint64_t fd;
    if (!scan_whole(value, 3, INT_MAX, &fd) || fcntl((int)fd, F_SETFD, FD_CLOEXEC) < 0) {
        hgd_log("--ready-fd '%s': it must be an open descriptor above 2", value);
        exit(EXIT_USAGE);
    }
    hgd_config.ready_fd = (int)fd;
}

static void print_network(const struct hgd_network_config *network)
{
    for (size_t i = 0; i < network->n_urls; i++)
        printf("listen = %s\n", network->urls[i]);
    if (network->n_urls == 0)
        return;
    if (network->certificate)
        printf("tls-certificate = %s\ntls-key = %s\n", network->certificate, network->key);
    if (network->client_authority)
        printf("tls-client-ca = %s\n", network->client_authority);
    printf("allow-plaintext = %s\npeer-timeout = %g\n", network->allows_plaintext ? "yes" : "no",
           network->timeout_ms / 1e3);
}

void hgd_config_read(int argc, char **argv)
{
    const char *path = NULL;
    bool checks = false;
    bool listens = false;
    for (int option; (option = next_option(argc, argv)) != -1;) {
        if (option == HELP || option == VERSION) {
            fputs(option == HELP ? usage : "hipgraphd " HGD_VERSION "\n", stdout);
            exit(EXIT_SUCCESS);
        }
        if (option == CONFIG)
            path = optarg;
        if (option == READY_FD)
            take_ready_fd(optarg);
        checks |= option == CHECK;
        listens |= option < CONFIG && settings[option].parse == parse_listen;
    }

    if (path)
        read_file(path);
    while (listens && hgd_config.n_listen > 0)
        free(hgd_config.listen[--hgd_config.n_listen]);
    struct hgd_network_config *network = &hgd_config.network;
    while (listens && network->n_urls > 0)
        free(network->urls[--network->n_urls]);
    optind = 0;
    for (int option; (option = next_option(argc, argv)) != -1;)
        if (option < CONFIG)
            take_option(&settings[option], optarg ?: "yes");
    if (hgd_config.n_listen + network->n_urls == 0)
        take_option(&settings[0], HGD_DEFAULT_ADDRESS);
    char cause[HGD_CAUSE_BYTES];
    if (!hgd_gateway_check(network, cause)) {
        hgd_log("%s", cause);
        exit(EXIT_USAGE);
    }
    if (!checks)
        return;

    printf("[daemon]\n");
    for (size_t i = 0; i < hgd_config.n_listen; i++)
        printf("listen = %s\n", hgd_config.listen[i]);
    print_network(network);
    printf("backend = %s\ncpu-devices = %u\n", hgd_config.backend, hgd_config.n_cpu_devices);
    if (hgd_config.rocm_library)
        printf("rocm-library = %s\n", hgd_config.rocm_library);
    printf("plain-memory = %s\narena = %#" PRIx64 ",%" PRIu64 "M\nquiet = %s\n",
           hgd_config.plain_memory ? "yes" : "no", hgd_config.arena.address,
           hgd_config.arena.n_bytes / HGD_MIB, hgd_config.quiet ? "yes" : "no");
    exit(EXIT_SUCCESS);
}
