//! Beside a real mpibind, which the site loads for every job.

use crate::support::flux::RealFlux;
use crate::support::instance::{Instance, Job, Run, Setup};
use crate::support::{assert_mentions, site_file, skip, topology};

fn seen(run: &Run) -> Vec<String> {
    assert!(!run.has_failed && !run.tasks.is_empty(), "{}", run.log);
    run.tasks.iter().map(|task| format!("{} {}", task.mask(), task.variables())).collect()
}

#[test]
fn case_46_a_job_gets_the_binder_that_it_names_whichever_loads_first() {
    let Ok(prefix) = std::env::var("MPIBIND_PREFIX") else {
        return skip("mpibind", "MPIBIND_PREFIX does not name an installed mpibind");
    };
    let Some(flux) = RealFlux::start(&Setup::on(&topology("tioga")).stock()) else { return };
    let theirs = format!("plugin.load {{ file = \"{prefix}/lib/mpibind/mpibind_flux.so\" }}");
    let ours = format!("source({:?})", flux.job_lua());
    let run = |lines: &[&str], outer: &str, flags: &str| {
        let job = format!("{outer} flux run -N1 -x -n4 -o userrc=$PWD/rc.lua {flags} $PROBE");
        flux.script(&format!("echo '{}' >rc.lua; {job}", lines.join("\n")))
    };
    let named = "-o affinity=per-task,threads=last";
    let (under_mpibind, under_ours) =
        (seen(&run(&[&theirs], "", "")), seen(&run(&[&ours], "", named)));
    assert_ne!(under_mpibind, under_ours);
    let batch = format!("flux alloc -N1 -x -o userrc=$PWD/rc.lua {named}");
    for order in [[&*theirs, &ours], [&ours, &theirs]] {
        for (outer, flags, wanted, warning) in [
            ("", "", &under_mpibind, None),
            ("", "-o gpu-affinity=per-task", &under_mpibind, None),
            ("", "-o affinity.record=records", &under_mpibind, None),
            ("", "-o affinity.schedule=near", &under_mpibind, None),
            ("", named, &under_ours, None),
            ("", "-o affinity.threads=last -o gpu-affinity=per-task", &under_ours, None),
            ("", &format!("{named} -o mpibind=off"), &under_ours, None),
            ("", &format!("{named} -o mpibind=on"), &under_ours, Some("affinity wins")),
            (&batch, "", &under_ours, None),
            (&batch, "-o mpibind=on", &under_mpibind, Some("asks for mpibind, which outranks")),
        ] {
            let run = run(&order, outer, flags);
            assert_eq!(seen(&run), *wanted, "{order:?} {outer} {flags}");
            assert_eq!(run.warnings(), warning.iter().count(), "{flags}: {}", run.log);
            assert_mentions(&run.log, warning.as_slice());
        }
        let inside =
            run(&order, "flux alloc -N1 -x -o userrc=$PWD/rc.lua", &format!("{named},omp=on"));
        assert_eq!(
            inside.tasks[0].env["OMP_NUM_THREADS"], "16",
            "and not the broker's, from mpibind"
        );
        for flags in [named, "-o mpibind=off"] {
            let part = flux.script(&format!("flux run -g1 -o userrc=rc.lua {flags} true"));
            assert_mentions(&part.log, &["its jobs on this node may use this one's"]);
        }
        let unbound = "OMP_NUM_THREADS=3 flux alloc -N1 -x -o userrc=$PWD/rc.lua -o mpibind=off \
                       -o cpu-affinity=off -o gpu-affinity=off";
        assert_eq!(run(&order, unbound, named).tasks[0].env["OMP_NUM_THREADS"], "3");
    }
    assert_eq!(run(&[&ours], &batch, "-o mpibind=on").warnings(), 0, "mpibind is not loaded");
    assert_mentions(
        &flux.script("cat records/*").log,
        &[r#""cores":null,"cpus":null,"gpus":null"#],
    );
}

#[test]
fn a_job_on_slots_is_kept_from_mpibind() {
    let Ok(prefix) = std::env::var("MPIBIND_PREFIX") else {
        return skip("mpibind", "MPIBIND_PREFIX does not name an installed mpibind");
    };
    let site = site_file("gpu-slots = 1");
    let theirs =
        site_file(&format!("plugin.load {{ file = \"{prefix}/lib/mpibind/mpibind_flux.so\" }}"));
    let setup = Setup::on(&topology("tioga")).conf("config", site.path());
    let Some(flux) = RealFlux::start(&setup) else { return };
    let job = Job::new("10002", "2", 1, &format!("userrc={}", theirs.path().display()));
    assert_eq!(flux.run(&job).masks(), ["87"]);
}
