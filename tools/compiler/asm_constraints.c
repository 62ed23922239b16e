#include "tools/compiler/asm_constraints.h"

#include <ctype.h>
#include <string.h>

static size_t word_length(const char *at)
{
    size_t n = 0;
    while (isalnum((unsigned char)at[n]) || at[n] == '_')
        n++;
    return n;
}

static char *skip_raw_string(char *quote)
{
    size_t n = strcspn(quote + 1, "(");
    for (char *end = quote; (end = strchr(end + 1, ')'));) {
        if (strncmp(end + 1, quote + 1, n) == 0 && end[n + 1] == '"')
            return end + n + 2;
    }
    return quote + 1;
}

/* Gives the end of the word, number, literal or other character that starts here. */
static char *skip_token(char *at)
{
    if (*at == '"' || *at == '\'') {
        char quote = *at++;
        while (*at && *at != quote && *at != '\n')
            at += *at == '\\' && at[1] ? 2 : 1;
        return at + (*at == quote);
    }
    char *end = at + word_length(at);
    while (isdigit((unsigned char)*at) && *end == '\'')
        end += 1 + word_length(end + 1);
    if (end > at && end[-1] == 'R' && *end == '"')
        return skip_raw_string(end);
    return end > at ? end : at + 1;
}

/* A register of any kind becomes a plain one, and a constant of any range a plain constant. */
static bool respell_letters(char *at, const char *end)
{
    bool changed = false;
    for (; at < end; at++) {
        if (strchr("vsIJ", *at)) {
            *at = islower((unsigned char)*at) ? 'r' : 'n';
            changed = true;
        }
    }
    return changed;
}

/* Constraints are the strings of a statement's second and third parts. */
static char *respell_statement(char *at, bool *changed)
{
    unsigned depth = 0, part = 0;
    while (*at && (depth > 0 || *at != ';')) {
        char *end = *at == '#' && at[-1] == '\n' ? strchrnul(at, '\n') : skip_token(at);
        depth += *at == '(';
        if (*at == ')' && depth-- <= 1)
            return end;
        part += depth == 1 && *at == ':';
        if (depth == 1 && *at == '"' && (part == 1 || part == 2))
            *changed |= respell_letters(at, end);
        at = end;
    }
    return at;
}

bool hgd_asm_constraints_respell(char *source)
{
    static const char *const keywords[] = { "asm", "__asm", "__asm__" };
    bool changed = false;
    for (char *at = source; *at;) {
        char *end = skip_token(at);
        for (size_t i = 0, n = (size_t)(end - at); i < sizeof keywords / sizeof *keywords; i++) {
            if (*at == *keywords[i] && n == strlen(keywords[i]) && memcmp(at, keywords[i], n) == 0)
                end = respell_statement(end, &changed);
        }
        at = end;
    }
    return changed;
}
