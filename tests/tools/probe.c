/* Prints what this process was given as one line of JSON: its CPU mask, its memory policy and
 * its whole environment. */
#define _GNU_SOURCE
#include <jansson.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MAX_CPUS = 8192 };

static json_t *memory_policy(void)
{
    char policy[256] = "";
    FILE *maps = fopen("/proc/self/numa_maps", "r");
    if (maps && fscanf(maps, "%*s %255s", policy) != 1)
        policy[0] = '\0';
    return json_string(policy);
}

int main(void)
{
    static cpu_set_t mask[MAX_CPUS / CPU_SETSIZE];
    if (sched_getaffinity(0, sizeof mask, mask) < 0)
        return 1;
    json_t *cpus = json_array(), *env = json_object();
    for (int cpu = 0; cpu < MAX_CPUS; cpu++)
        if (CPU_ISSET_S(cpu, sizeof mask, mask))
            json_array_append_new(cpus, json_integer(cpu));
    for (char **entry = environ; *entry; entry++) {
        char *equals = strchr(*entry, '=');
        json_object_set_new(env, strndup(*entry, equals - *entry), json_string(equals + 1));
    }
    json_t *report = json_pack("{s:o s:o s:o}", "cpus", cpus, "memory", memory_policy(), "env", env);
    char *line;
    int length = asprintf(&line, "%s\n", json_dumps(report, JSON_COMPACT));
    return write(STDOUT_FILENO, line, length) != length;
}
