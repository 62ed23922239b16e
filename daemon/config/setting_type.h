/* The types of value that settings take: reading each as people type it, and writing it plainly. */
#pragma once

#include "common/ranges.h"
#include "daemon/config/setting.h"
#include "proto/pool_name.h"
#include "proto/protocol.h"

#define HGD_BLANKS " \t\r\n"
#define HGD_MAX_LISTENERS 16
#define HGD_MAX_NAME_BYTES 64
#define HGD_UNLIMITED UINT64_MAX
#define HGD_AUTO UINT64_MAX

struct hgd_texts {
    char **at;
    size_t n, capacity;
};

struct hgd_numbers {
    uint32_t at[HGD_MAX_DEVICES];
    size_t n;
    bool is_auto;
};

/* All that can be given to clients. The arena lies within it. */
extern const struct hgd_range hgd_usable_addresses;

/* bool */
extern const struct hgd_setting_type hgd_type_switch;
/* unsigned, an index into the row's words */
extern const struct hgd_setting_type hgd_type_word;
/* uint64_t */
extern const struct hgd_setting_type hgd_type_count, hgd_type_size, hgd_type_size_or_auto,
    hgd_type_percent;
/* uint64_t, in milliseconds. It may be 0 if the row's `min` is. */
extern const struct hgd_setting_type hgd_type_seconds;
/* char * */
extern const struct hgd_setting_type hgd_type_text, hgd_type_path, hgd_type_endpoint;
/* char[HGD_MAX_NAME_BYTES + 1] */
extern const struct hgd_setting_type hgd_type_pool_name;
/* struct hgd_texts */
extern const struct hgd_setting_type hgd_type_addresses, hgd_type_sockets;
/* struct hgd_numbers */
extern const struct hgd_setting_type hgd_type_users, hgd_type_device_list;
/* struct hgd_range */
extern const struct hgd_setting_type hgd_type_arena;
