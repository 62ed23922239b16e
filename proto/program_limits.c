#include "proto/program_limits.h"

#include "common/number_text.h"
#include "proto/protocol.h"

#include <strings.h>

static const char *parse_memory(const char *text, Hgd__ProgramLimits *limits)
{
    if (!hgd_scan_size(text, &limits->memory))
        return "it must be " HGD_SIZE_HINT;
    return limits->memory >= HGD_GRAIN ? NULL : "it must be at least 2M";
}

static const char *parse_weight(const char *text, Hgd__ProgramLimits *limits)
{
    uint64_t weight;
    text = hgd_scan_number(text, &weight);
    limits->weight = (uint32_t)weight;
    return text && !*text && weight >= 1 && weight <= HGD_MAX_WEIGHT
               ? NULL
               : "it must be a whole number from 1 to 10000";
}

static const char *parse_priority(const char *text, Hgd__ProgramLimits *limits)
{
    limits->priority = (strcasecmp(text, "low") == 0) - (strcasecmp(text, "high") == 0);
    return limits->priority || strcasecmp(text, "normal") == 0 ? NULL
                                                               : "it must be high, normal or low";
}

const struct hgd_program_limit hgd_program_limits[HGD_N_PROGRAM_LIMITS] = {
    { "--memory", "HIPGRAPH_MEMORY", parse_memory },
    { "--weight", "HIPGRAPH_WEIGHT", parse_weight },
    { "--priority", "HIPGRAPH_PRIORITY", parse_priority },
};

float hgd_weight_with_priority(uint32_t weight, int32_t priority)
{
    float own = (float)(weight ?: 1);
    return priority < 0   ? own * HGD_PRIORITY_FACTOR
           : priority > 0 ? own / HGD_PRIORITY_FACTOR
                          : own;
}
