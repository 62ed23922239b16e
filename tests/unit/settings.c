/* The configuration file, as people save and type it. */
#include "tests/rig/tenants.h"

#include <stdio.h>
#include <stdlib.h>

static struct rig_output output;

static void check(const char *text)
{
    rig_run(RIG_ARGS(rig_path("bin/hipgraphd"), "--check", "--config", rig_settings("%s", text)),
            &output);
}

START_TEST(every_form_gives_the_clean_result)
{
    static const char *const forms[] = {
        "[daemon]\r\nbackend = cpu\r\n[tenant web]\r\nuid = 0\r\nmemory = 8G\r\ndevices = 0,1\r\n",
        "\xef\xbb\xbf[daemon]\nbackend=cpu\n[tenant web]\nuid=root\nmemory=8GiB\ndevices=0, 1",
        "[Daemon]\nBACKEND = CPU\n[TENANT web]\nUid = 0\nMemory = 8 gi\nDevices = 0 1\n",
        "[tenant \"web\"]\nuid = '0'\nmemory = \"8 Gi\"\ndevices = \"0,1\"\n[daemon]\nbackend: "
        "cpu\n",
        "# a\n[daemon] ; b\n\tbackend = cpu # c\n\n  [ tenant  web ]\n  uid = 0 ;\n"
        "  memory = 8192M\t; d\n  devices = 0,1,\n",
    };
    check("[daemon]\nbackend = cpu\n[tenant web]\nuid = 0\nmemory = 8G\ndevices = 0,1\n");
    char *clean = strdup(output.out);
    ck_has(clean, "backend = cpu\n");
    ck_has(clean, "[tenant web]\nmemory = 8G\n");
    ck_has(clean, "uid = 0\ndevices = 0,1\n");
    for (size_t i = 0; i < HGD_COUNT(forms); i++) {
        check(forms[i]);
        ck_assert_msg(strcmp(output.out, clean) == 0, "form %zu: %s", i, output.err);
    }
    check(clean);
    ck_assert_str_eq(output.out, clean);
    free(clean);
}
END_TEST

START_TEST(a_mistake_is_named_with_its_line)
{
    static const char *const cases[][2] = {
        { "memory = 8GB", ":3: memory = '8GB': it must be a whole number with" },
        { "memory = 8", ":3: memory = '8': it must be at least 2M" },
        { "memory = 1.5G", ":3: memory" },
        { "memory = 99999999999T", ":3: memory" },
        { "memory =", ":3: memory = '': it needs a value" },
        { "memory = \"8G", ":3: the quotes" },
        { "memory = 8G\nmemory = 9G", ":4: memory is already set on line 3" },
        { "memory_limit = 8G", ":3: unknown key 'memory_limit'" },
        { "backend = cpu", ":3: backend belongs under [daemon]" },
        { "weight = 0", ":3: weight = '0': it must be a whole number from 1 to 10000" },
        { "compute = 25", ":3: compute = '25': it must be a whole percentage" },
        { "priority = urgent", ":3: priority = 'urgent': it must be high, normal or low" },
        { "devices = 0,0", ":3: devices = '0,0': 0 is given twice" },
        { "devices = 0-3", ":3: devices" },
        { "uid = no-such-user", ":3: uid = 'no-such-user': there is no user" },
        { "pool = “p”", ":3: pool" },
        { "listen = web.sock", ":3: listen = 'web.sock': the path must start with /" },
        { "listen = tcp://127.0.0.1:1", "goes under [daemon]" },
        { "token-file = @/absent", ":1: tenant web cannot use the token" },
        { "just words", ":3: expected 'key = value'" },
        { "memory = 8G\rweight = 2", ":3: a line ends with CR alone" },
        { "[tenants]", ":3: unknown section" },
        { "[tenant]", ":3: a tenant needs a name" },
        { "[tenant WEB]", ":3: tenant WEB has a section on line 1" },
        { "[tenant other]", ":3: tenant other needs a listen, a uid or a token-file" },
        { "[tenant other]\nuid = 7", ":3: tenant other has the same user as tenant web" },
        { "[tenant *]\nuid = 8", ":3: [tenant *] is for all other users" },
        { "[daemon]\nmetrics = 9410", ":4: metrics" },
    };
    for (size_t i = 0; i < HGD_COUNT(cases); i++) {
        char text[256];
        snprintf(text, sizeof text, "[tenant web]\nuid = 7\n%s\n", cases[i][0]);
        check(text);
        ck_has(output.err, cases[i][1]);
        ck_assert_int_eq(output.status, 2);
    }
}
END_TEST

RIG_UNIT_MAIN(every_form_gives_the_clean_result, a_mistake_is_named_with_its_line)
