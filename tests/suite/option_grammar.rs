//! Id sets, Flux's option values and our own grammar.

use crate::ids::{Cpu, IdSet};
use crate::options::{Mode, Options};

use crate::support::{assert_mentions, model_file, node, placed, request, topology};

fn parse(list: &str) -> Result<Options, String> {
    let mut options = Options::default();
    options.apply(list).map(|()| options).map_err(|error| error.to_string())
}

#[test]
fn id_sets_read_the_same_however_they_are_spaced() {
    for text in
        ["0-3,8", "[0-3,8]", " [ 0 - 3 , 8 ]\r\n", "8,0,1-3,2", "0 1 2 3 8", "0-3,8,", "00-03,08"]
    {
        assert_eq!(text.parse::<IdSet<Cpu>>().unwrap().to_string(), "0-3,8", "{text:?}");
    }
    for text in [
        "-1",
        "1-",
        "3-1",
        "1,,2",
        "a",
        "1.5",
        "[1",
        "0-16384",
        "0-99999999999999999999",
        "1-2-3",
        "+1",
    ] {
        assert!(text.parse::<IdSet<Cpu>>().is_err(), "{text:?}");
    }
}

#[test]
fn a_cpu_map_takes_all_of_hwlocs_notations() {
    let map = "cpu-affinity=map:0-3,8;0x10f;0x00000001,0x0000000f;0x1,,0x0;0x100000000f;010,0x10";
    let Mode::Map(masks) = parse(map).unwrap().cpu_mode().clone() else { panic!() };
    assert!(
        masks.iter().map(IdSet::to_string).eq(["0-3,8", "0-3,8", "0-3,32", "64", "0-3,36", "8,16"])
    );
}

#[test]
fn prefixes_come_in_any_order_and_leave_the_default_mode() {
    let options = parse("cpu-affinity=verbose,gpu-affinity=dry-run,verbose,per-task").unwrap();
    assert!(
        options.cpu.verbose && !options.cpu.dry_run && options.gpu.verbose && options.gpu.dry_run
    );
    assert_eq!(options.cpu_mode(), &Mode::PerTask);
    assert_eq!(parse("per-task,cpu-affinity=on").unwrap().cpu_mode(), &Mode::On);
    assert_eq!(parse("map:0").unwrap().cpu_mode(), &Mode::On);
}

#[test]
fn a_wrong_option_names_the_nearest_right_one() {
    for (list, parts) in [
        ("gpu-affinity=per_task", &["gpu-affinity", "did you mean 'per-task'"][..]),
        ("affinity.gpuids=index", &["'gpuids'", "did you mean 'gpu-ids'"]),
        ("gpu-ids=UUIDs", &["did you mean 'uuid'"]),
        ("gpu-env=rocm,hip", &["did you mean 'rocr'"]),
        ("smt=1", &["did you mean 'threads=N'"]),
        ("threads=first,smt:2", &["did you mean 'threads=N'"]),
        ("verbose:1", &["'verbose:1'; did you mean 'verbose,per-task'"]),
        ("mpibind=off", &["cpu-affinity=off,gpu-affinity=off"]),
        ("per-task,nic", &["did you mean 'nic=on'"]),
        ("mem=local", &["did you mean 'mem=bind'"]),
        ("closest", &["did you mean 'per-task'"]),
        ("verbose,map_gpu:4,5", &["did you mean 'gpu-affinity=map:4;5'"]),
        ("cpu-bind=cores", &["did you mean 'cpu-affinity'"]),
        ("order=banana", &["unknown value 'banana' (valid: core, gpu, spread)"]),
        ("cpu-affinity=map:", &["map:0-3;4-7"]),
        ("cpu-affinity=map:0x0", &["is empty"]),
        ("cpu-affinity=map:0xf...f", &["not a mask"]),
        ("gpu-affinity=map:0,GPU-12", &["mixes"]),
        ("gpu-ids=a\nb", &["a\\nb"]),
    ] {
        assert_mentions(&parse(list).unwrap_err(), parts);
    }
}

#[test]
fn a_mapped_side_leads_and_the_other_follows() {
    let tioga = node(&model_file("tioga"));
    assert_eq!(
        placed(&tioga, "all", "all", 4, "cpu-affinity=per-task map:0,1;2,3;4,5;6,7"),
        "48-63:0,1 16-31:2,3 0-15:4,5 32-47:6,7"
    );
    assert_eq!(placed(&tioga, "all", "0,2,6", 3, "cpu-affinity=map:49;1;17"), "49:0 1:4 17:2");
    assert_eq!(placed(&tioga, "0-3", "0-1", 3, "map:5;4"), "0-3:5 0-3:4 0-3:5");
}

#[test]
fn a_gpu_map_takes_uuids_and_only_the_jobs_own_gpus() {
    let tioga = node(&topology("tioga"));
    let uuid = |id: usize| tioga.gpus[id].uuid.usable().unwrap();
    assert_eq!(
        placed(&tioga, "0", "0-1", 2, &format!("map:{};{}", uuid(1), uuid(0).to_uppercase())),
        "0:5 0:4"
    );
    for outside in ["0", uuid(6)] {
        let error = crate::support::plan(
            &tioga,
            &request(&tioga, "0", "0-1", 1, &format!("map:{outside}")),
        )
        .unwrap_err();
        assert_mentions(
            &error.to_string(),
            &[outside, &format!("4 ({}), 5 ({})", uuid(0), uuid(1))],
        );
    }
}

#[test]
fn the_reference_page_lists_every_key() {
    let path = crate::support::repository().join("docs/options.md");
    let page = std::fs::read_to_string(&path).unwrap();
    let rows = crate::options::KEYS
        .iter()
        .chain(crate::options::SITE_KEYS)
        .map(|key| format!("| `{}` | {} | {} |\n", key.name, key.values, key.effect));
    let (before, after) =
        (page.split("<!-- keys -->").next().unwrap(), page.split("<!-- /keys -->").nth(1).unwrap());
    let table = format!(
        "| Key | Values, default first | Effect |\n|---|---|---|\n{}",
        String::from_iter(rows)
    );
    crate::support::assert_current(
        &path,
        &format!("{before}<!-- keys -->\n{table}<!-- /keys -->{after}"),
    );
}

#[test]
fn a_mode_or_a_prefix_can_stand_anywhere_in_a_list() {
    let seen = |list: &str| {
        let options = parse(list).unwrap();
        format!(
            "{:?}",
            (&options.cpu, &options.gpu, options.threads, &options.gpu_env, &options.record)
        )
    };
    for (typed, plain) in [
        ("threads=first,per-task", "per-task,threads=first"),
        ("per-task,threads=first,verbose", "verbose,per-task,threads=first"),
        ("verbose,threads=first,per-task", "verbose,per-task,threads=first"),
        ("verbose,threads=first,gpu-affinity=per-task", "verbose,per-task,threads=first"),
        ("gpu-env=rocr,hip,per-task,dry-run", "dry-run,per-task,gpu-env=rocr,hip"),
        ("record=a,b,verbose", "verbose,record=a,b"),
        ("threads=1,map:4,5;6,verbose", "verbose,map:4,5;6,threads=1"),
        ("cpu-affinity=per-task,verbose", "cpu-affinity=verbose,per-task"),
        ("cpu-affinity=map:0,1;2,per-task", "per-task,cpu-affinity=map:0,1;2"),
        ("per-task,", "per-task"),
        ("per-task,threads=first,", "per-task,threads=first"),
    ] {
        assert_eq!(seen(typed), seen(plain), "{typed}");
    }
    assert!(parse("cpu-affinity=verbose,per-task").unwrap().gpu.mode.is_none());
}
