//! `models FOLDER`: writes the XML of nodes that are larger than any recording. benches/run calls it.

#[allow(dead_code)]
#[path = "../tests/suite/support/model.rs"]
mod model;

use std::path::Path;

use crate::model::Model;

/// The GPUs hang on domains or caches in an order that is not the cores'.
fn with_gpus(shape: [usize; 5], gpus: usize, level: &str) -> Model {
    let at = |gpu: usize| format!("{level} {}", gpu * 7 % gpus);
    (0..gpus).fold(Model::shaped(shape), |model, gpu| model.with_gpu("amd", gpu, &at(gpu)))
}

fn main() {
    let Some(folder) = std::env::args().skip(1).find(|word| word != "--bench") else {
        return println!("run benches/run instead");
    };
    for model in [with_gpus([20, 4, 4, 8, 2], 80, "numa"), with_gpus([16, 4, 16, 4, 1], 1024, "l3")]
    {
        let file = Path::new(&folder).join(format!("model-{}.xml", model.cores()));
        std::fs::write(file, model.xml()).expect("the folder can be written");
    }
}
