//! The hand-written signatures of host functions, against C's own declarations.

use std::process::Command;

use crate::support::{c_compiler, is_installed, repository, scratch, succeed};

pub fn c_type(rust: &str) -> String {
    match rust.trim() {
        pointer if pointer.starts_with("*mut ") => format!("{} *", c_type(&pointer[5..])),
        pointer if pointer.starts_with("*const ") => format!("{} const *", c_type(&pointer[7..])),
        "" | "c_void" => "void".into(),
        "u32" => "uint32_t".into(),
        "u64" => "uint64_t".into(),
        "usize" => "size_t".into(),
        "c_uint" => "unsigned".into(),
        "f64" => "double".into(),
        name => name.trim_start_matches("c_").into(),
    }
}

/// C that compiles only if each function of a `host_functions!` table has the type given there.
pub fn assignments(source: &str) -> String {
    let source = std::fs::read_to_string(repository().join(source)).unwrap();
    let table = String::from_iter(
        source.split("host_functions!(").skip(1).filter_map(|rest| rest.split("});").next()),
    );
    let table = table.split_whitespace().collect::<Vec<_>>().join(" ");
    let pieces: Vec<&str> = table.split(": unsafe extern \"C\" fn(").collect();
    assert!(pieces.len() > 4);
    let declare = |pair: &[&str]| {
        let name = pair[0].rsplit(' ').next().unwrap();
        let (arguments, rest) = pair[1].split_once(')').unwrap();
        let result = c_type(rest.split(',').next().unwrap().trim_start_matches(" ->"));
        let arguments: Vec<String> =
            arguments.trim_end_matches([',', ' ']).split(',').map(c_type).collect();
        format!("{result} (*check_{name})({}) = {name};\n", arguments.join(", "))
    };
    pieces.windows(2).map(declare).collect()
}

fn compile_with_test_host(more: &str, flags: &[&str]) {
    let folder = scratch();
    let file = folder.path().join("check.c");
    let host = repository().join("tests/tools/test-host.c");
    let checks = ["src/host/flux/api.rs", "src/sys/flux.rs"].map(assignments).concat();
    std::fs::write(&file, format!("#include {host:?}\n{checks}{more}")).unwrap();
    succeed(c_compiler().arg("-fsyntax-only").args(flags).arg(file));
}

#[test]
fn the_plugin_and_the_test_host_agree() {
    compile_with_test_host("", &[]);
}

#[test]
fn both_agree_with_fluxs_headers() {
    if is_installed("flux") {
        let libexec = succeed(Command::new("flux").args(["config", "builtin", "shell_path"]));
        let prefix = libexec.split("/libexec").next().unwrap();
        compile_with_test_host(
            &assignments("src/host/flux/reaping.rs"),
            &["-DWITH_FLUX_HEADERS", &format!("-I{prefix}/include")],
        );
    }
}

#[test]
fn the_spank_plugin_agrees_with_slurms_header() {
    if !cfg!(slurm) {
        return crate::support::skip("slurm", "the build found no Slurm headers");
    }
    const SOURCE: &str = "src/host/slurm/spank.rs";
    let source = std::fs::read_to_string(repository().join(SOURCE)).unwrap();
    let items = source
        .lines()
        .filter_map(|line| line.trim().strip_prefix("S_")?.trim_end_matches(',').split_once(" = "));
    let items = String::from_iter(
        items.map(|(name, value)| format!("_Static_assert(S_{name} == {value}, \"\");\n")),
    );
    assert!(items.lines().count() > 10);
    let option = "struct spank_option fields = {\"name\", \"arginfo\", \"usage\", 1, 0, (int (*)(int, const char *, int))0};";
    let folder = scratch();
    let file = folder.path().join("check.c");
    let prelude = "#include <slurm/spank.h>\ntypedef struct spank_option spank_option_t;";
    std::fs::write(&file, format!("{prelude}\n{items}{option}\n{}", assignments(SOURCE))).unwrap();
    let prefix = option_env!("SLURM_PREFIX").unwrap_or("/usr");
    succeed(c_compiler().args(["-fsyntax-only", &format!("-I{prefix}/include")]).arg(file));
}
