/* api-abuse TIOGA.xml: calls the C API with everything that its header allows but does not expect. */
#include <assert.h>
#include <job_affinity.h>
#include <pthread.h>
#include <stdint.h>
#include <string.h>

static void *plan_often(void *node)
{
    for (int round = 0; round < 200; round++) {
        char *error = NULL;
        job_affinity_plan *plan = job_affinity_plan_new(node, NULL, NULL, 8, round % 2 ? NULL : "\xff", &error);
        assert(round % 2 ? !error && job_affinity_gpu_index(plan, 0, 0) == 4 : !plan && strstr(error, "unknown"));
        job_affinity_plan_free(plan);
        job_affinity_error_free(error);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    assert(!job_affinity_node_from_xml(NULL, NULL) && !job_affinity_node_from_xml("<topology>", NULL));
    assert(!job_affinity_plan_new(NULL, NULL, NULL, 1, NULL, NULL) && job_affinity_apply(NULL, 0, NULL) == -1);
    job_affinity_node_free(NULL);

    job_affinity_node *node = job_affinity_node_load(argv[1], NULL);
    assert(!job_affinity_plan_new(node, NULL, NULL, 0, NULL, NULL) && !job_affinity_plan_new(node, NULL, NULL, SIZE_MAX, NULL, NULL));
    job_affinity_plan *plans[] = {NULL, job_affinity_plan_new(node, NULL, NULL, 1, "", NULL)};
    for (int i = 0; i < 2; i++) {
        assert(job_affinity_cpu_count(plans[i], 1) == 0 && !job_affinity_cpus(plans[i], 1));
        assert(job_affinity_gpu_count(plans[i], SIZE_MAX) == 0 && job_affinity_gpu_index(plans[i], 0, 8) == -1);
        assert(!job_affinity_gpu_uuid(plans[i], 0, 8) && !job_affinity_gpu_pci(plans[i], 1, 0));
        assert(!job_affinity_variable_name(plans[i], 0, 99) && !job_affinity_variable_value(plans[i], 9, 0));
        assert(!job_affinity_message(plans[i], 0));
    }
    assert(job_affinity_cpu_count(plans[1], 0) == 128);
    job_affinity_plan_free(plans[1]);

    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, plan_often, node);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    job_affinity_node_free(node);
    return 0;
}
