//! The C API, from C.

use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;

use crate::signatures::c_type;
use crate::support::{
    assert_mentions, c_compiler, is_installed, library, model_file, repository, scratch, succeed,
    text,
};

fn build(source: &str, name: &str) -> PathBuf {
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR"));
    let program = folder.join(name);
    // The program asks for the library by its SONAME.
    succeed(Command::new("ln").arg("-sf").arg(library()).arg(folder.join("libjob_affinity.so.0")));
    let draft = program.with_extension(std::process::id().to_string());
    let mut compiler = c_compiler();
    compiler.current_dir(repository()).args(["-Iinclude", source, "-o"]).arg(&draft).arg(library());
    // The older kind of path outranks LD_LIBRARY_PATH, where Cargo may name a stale library.
    succeed(
        compiler
            .arg(format!("-Wl,--disable-new-dtags,-rpath,{}", folder.display()))
            .arg("-pthread"),
    );
    std::fs::rename(draft, &program).unwrap();
    program
}

pub fn example() -> &'static PathBuf {
    static BUILT: OnceLock<PathBuf> = OnceLock::new();
    BUILT.get_or_init(|| build("examples/bind.c", "bind"))
}

pub fn valgrind() -> [&'static str; 5] {
    [
        "valgrind",
        "-q",
        "--error-exitcode=97",
        "--leak-check=full",
        "--errors-for-leak-kinds=definite,indirect",
    ]
}

/// Each function's name, and a C declaration from the Rust source.
pub fn functions() -> Vec<(String, String)> {
    let source = std::fs::read_to_string(repository().join("src/host/capi.rs")).unwrap();
    let declare = |rest: &str| {
        let (name, rest) = rest.split_once('(').unwrap();
        let (arguments, rest) = rest.split_once(')').unwrap();
        let arguments = Vec::from_iter(
            arguments.split(',').map(|argument| c_type(argument.split_once(':').unwrap().1)),
        );
        let result = c_type(rest.split('{').next().unwrap().trim_start_matches(" ->"));
        let name = format!("job_affinity_{name}");
        (name.clone(), format!("{result} {name}({});\n", arguments.join(", ")))
    };
    source.split(" fn job_affinity_").skip(1).map(declare).collect()
}

#[test]
fn the_header_declares_exactly_what_the_code_defines() {
    let (folder, header) = (scratch(), repository().join("include/job_affinity.h"));
    let file = folder.path().join("check.c");
    // C refuses a second declaration that differs, and a name that the header lacks.
    let checks = functions()
        .into_iter()
        .map(|(name, declaration)| format!("__typeof__({name}) *use_{name};\n{declaration}"));
    std::fs::write(&file, format!("#include {header:?}\n{}", String::from_iter(checks))).unwrap();
    succeed(c_compiler().args(["-fsyntax-only", "-std=c99", "-pedantic"]).arg(file));
    let declared = succeed(c_compiler().args(["-E", "-P"]).arg(header));
    let count = declared
        .split(';')
        .filter(|statement| statement.contains("job_affinity_") && statement.contains('('))
        .count();
    assert_eq!(count, functions().len());
}

#[test]
fn the_example_runs_clean_under_valgrind() {
    if !is_installed("valgrind") {
        return;
    }
    let run = |xml: &str, words: &[&str]| {
        let output = Command::new("env")
            .args(valgrind())
            .arg(example())
            .arg(xml)
            .args(words)
            .output()
            .unwrap();
        (output.status.code().unwrap(), text(&output.stdout) + &text(&output.stderr))
    };
    let tioga = model_file("tioga");
    let (status, output) = run(tioga.to_str().unwrap(), &["-", "-", "4", "cpu-affinity=off", "0"]);
    assert_eq!(status, 0, "{output}");
    assert_mentions(
        &output,
        &["GPU 4: GPU-0de1000000000004 at 0000:d1:00.0", "unset HIP_VISIBLE_DEVICES"],
    );
    let (status, output) = run("-", &["-", "", "1", "-", "0"]);
    let own = crate::sys::current_cpus().unwrap();
    assert_eq!(
        (status, output.lines().next().unwrap().split(' ').count() - 1),
        (0, own.len()),
        "{output}"
    );
    for (xml, words, part) in [
        ("missing.xml", ["-", "-", "1", "-", "0"], "missing.xml"),
        (tioga.to_str().unwrap(), ["64", "-", "1", "-", "0"], "cores 64"),
        (tioga.to_str().unwrap(), ["-", "8", "1", "-", "0"], "GPUs 8"),
        (tioga.to_str().unwrap(), ["-", "-", "1", "mem=bound", "0"], "did you mean 'bind'"),
        (tioga.to_str().unwrap(), ["-", "-", "1", "-", "1"], "no task 1"),
    ] {
        let (status, output) = run(xml, &words);
        assert_eq!(status, 1, "{output}");
        assert_mentions(&output, &[part]);
    }
}

#[test]
fn null_arguments_and_threads_are_safe() {
    succeed(Command::new(build("tests/tools/api-abuse.c", "api-abuse")).arg(model_file("tioga")));
}
