/* The least that any binder of Flux jobs costs: it plans nothing, and gives each task one CPU and one variable. */
#define _GNU_SOURCE
#define FLUX_SHELL_PLUGIN_NAME "gpu-affinity"
#include <flux/shell.h>
#include <sched.h>

static int bind_to_first(int count)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    for (int cpu = 0; cpu < count; cpu++)
        CPU_SET(cpu, &cpus);
    return sched_setaffinity(0, sizeof cpus, &cpus);
}

static int bind_shell(flux_plugin_t *plugin, const char *topic, flux_plugin_arg_t *args, void *data)
{
    return bind_to_first(64);
}

static int name_gpu(flux_plugin_t *plugin, const char *topic, flux_plugin_arg_t *args, void *data)
{
    flux_shell_task_t *task = flux_shell_current_task(flux_plugin_get_shell(plugin));
    return flux_cmd_setenvf(flux_shell_task_cmd(task), 1, "ROCR_VISIBLE_DEVICES", "0");
}

static int bind_task(flux_plugin_t *plugin, const char *topic, flux_plugin_arg_t *args, void *data)
{
    return bind_to_first(1);
}

int flux_plugin_init(flux_plugin_t *plugin)
{
    const struct flux_plugin_handler hooks[] = {
        {"shell.init", bind_shell, NULL}, {"task.init", name_gpu, NULL}, {"task.exec", bind_task, NULL}, {0},
    };
    if (flux_shell_setopt(flux_plugin_get_shell(plugin), "cpu-affinity", "\"off\"") < 0)
        return -1;
    return flux_plugin_register(plugin, FLUX_SHELL_PLUGIN_NAME, hooks);
}
