//! The models in topologies/.
use crate::support::model::Model;
#[test]
fn gen_() {
    for name in
        ["tioga", "tuolumne-spx", "tuolumne-tpx", "tuolumne-cpx", "perlmutter", "polaris", "aurora"]
    {
        std::fs::write(format!("topologies/{name}.xml"), Model::named(name).xml()).unwrap();
    }
}
