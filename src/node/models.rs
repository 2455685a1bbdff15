//! The machines that are known by name. Each is a model from its site's guide, and no recording.

const TIOGA: &str = include_str!("../../topologies/tioga.xml");
const TUOLUMNE: &str = include_str!("../../topologies/tuolumne-spx.xml");

pub const MODELS: [(&str, &str); 11] = [
    ("tioga", TIOGA),
    ("frontier", TIOGA),
    ("lumi", TIOGA),
    ("tuolumne", TUOLUMNE),
    ("tuolumne-spx", TUOLUMNE),
    ("tuolumne-tpx", include_str!("../../topologies/tuolumne-tpx.xml")),
    ("tuolumne-cpx", include_str!("../../topologies/tuolumne-cpx.xml")),
    ("elcapitan", TUOLUMNE),
    ("perlmutter", include_str!("../../topologies/perlmutter.xml")),
    ("polaris", include_str!("../../topologies/polaris.xml")),
    ("aurora", include_str!("../../topologies/aurora.xml")),
];

/// The XML of one.
pub fn named(name: &std::path::Path) -> Option<&'static str> {
    MODELS.iter().find(|(own, _)| name.as_os_str().eq_ignore_ascii_case(own)).map(|&(_, xml)| xml)
}
