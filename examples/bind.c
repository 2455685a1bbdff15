/* bind XML CORES GPUS TASKS OPTIONS TASK [COMMAND...]
 *
 * Prints the placement of one task, becomes that task, and runs the command if there is one.
 * A "-" stands for a default. For example: bind - - - 4 threads=first 0
 */
#include <job_affinity.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *optional(const char *word) { return strcmp(word, "-") ? word : NULL; }

static void describe(const job_affinity_plan *plan, size_t task)
{
    const char *text;
    for (size_t i = 0; (text = job_affinity_message(plan, i)); i++)
        printf("%s\n", text);
    printf("CPUs:");
    for (size_t i = 0; i < job_affinity_cpu_count(plan, task); i++)
        printf(" %u", job_affinity_cpus(plan, task)[i]);
    printf("\n");
    for (size_t i = 0; i < job_affinity_gpu_count(plan, task); i++) {
        const char *uuid = job_affinity_gpu_uuid(plan, task, i), *pci = job_affinity_gpu_pci(plan, task, i);
        printf("GPU %d: %s at %s\n", job_affinity_gpu_index(plan, task, i), uuid ? uuid : "?", pci ? pci : "?");
    }
    for (size_t i = 0; (text = job_affinity_variable_name(plan, task, i)); i++) {
        const char *value = job_affinity_variable_value(plan, task, i);
        if (value)
            printf("export %s=%s\n", text, value);
        else
            printf("unset %s\n", text);
    }
}

int main(int argc, char **argv)
{
    if (argc < 7) {
        fprintf(stderr, "usage: %s XML CORES GPUS TASKS OPTIONS TASK [COMMAND...]\n", argv[0]);
        return 2;
    }
    size_t tasks = strtoul(argv[4], NULL, 10), task = strtoul(argv[6], NULL, 10);
    char *error = NULL;
    job_affinity_plan *plan = NULL;
    job_affinity_node *node = job_affinity_node_load(optional(argv[1]), &error);
    if (node)
        plan = job_affinity_plan_new(node, optional(argv[2]), optional(argv[3]), tasks, optional(argv[5]), &error);
    job_affinity_node_free(node);
    if (plan && job_affinity_apply(plan, task, &error) == 0)
        describe(plan, task);
    job_affinity_plan_free(plan);
    if (error) {
        fprintf(stderr, "%s\n", error);
        job_affinity_error_free(error);
        return 1;
    }
    if (argc == 7)
        return 0;
    fflush(stdout);
    execvp(argv[7], argv + 7);
    perror(argv[7]);
    return 127;
}
