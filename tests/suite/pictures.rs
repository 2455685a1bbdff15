//! The SVG pictures.

use crate::support::model::Model;
use crate::support::{affinity_check, assert_current, repository, scratch, succeed};

/// The texts of a picture, which must be well-formed XML.
pub fn texts(svg: &str) -> Vec<String> {
    let mut reader = quick_xml::Reader::from_str(svg);
    let mut texts = Vec::new();
    loop {
        match reader.read_event().unwrap() {
            quick_xml::events::Event::Start(element) if element.name().0 == "text" => {
                texts.push(
                    quick_xml::escape::unescape(&reader.read_text(element.name()).unwrap())
                        .unwrap()
                        .into_owned(),
                );
            }
            quick_xml::events::Event::Eof => return texts,
            _ => {}
        }
    }
}

fn picture(arguments: &[&str]) -> String {
    succeed(affinity_check().args(arguments).args(["--format", "svg"]))
}

#[test]
fn the_picture_in_the_manual_is_current() {
    assert_current(
        &repository().join("docs/tioga.svg"),
        &picture(&["plan", "--topology", "tioga", "-n4"]),
    );
}

#[test]
fn far_gpus_are_marked() {
    let texts = texts(&picture(&[
        "plan",
        "--topology",
        "tioga",
        "-n4",
        "--cores",
        "60-63",
        "--gpus",
        "4-7",
    ]));
    assert_eq!(texts.iter().filter(|text| *text == "FAR").count(), 2);
    assert!(
        ["NUMA 3", "63", "GPU 6 (id 4)", "task 3", "NIC hsi0"]
            .iter()
            .all(|label| texts.contains(&label.to_string()))
    );
}

#[test]
fn names_from_the_xml_stay_text() {
    let folder = scratch();
    let file = folder.path().join("node.xml");
    std::fs::write(
        &file,
        Model::named("tioga")
            .xml()
            .replace("hsi2", "&lt;a&gt;&amp;&#27;[2J")
            .replace("tioga-model", "&lt;/text&gt;"),
    )
    .unwrap();
    let show = ["show", "--topology", file.to_str().unwrap()];
    let texts = texts(&picture(&show));
    assert!(
        texts[0].starts_with("</text>: 64 cores") && texts.contains(&"NIC <a>& [2J".to_owned()),
        "{texts:?}"
    );
    assert!(!succeed(affinity_check().args(show)).contains('\x1b'));
}
