// The library's modules are private, so what looks inside them compiles them again, at its own root.

#[allow(dead_code, unused_imports)]
#[path = "../../src/error.rs"]
mod error;
#[allow(dead_code, unused_imports)]
#[path = "../../src/hostlist.rs"]
mod hostlist;
#[allow(dead_code, unused_imports)]
#[path = "../../src/ids.rs"]
mod ids;
#[allow(dead_code, unused_imports)]
#[path = "../../src/job/mod.rs"]
mod job;
#[allow(dead_code, unused_imports)]
#[path = "../../src/launcher/mod.rs"]
mod launcher;
#[allow(dead_code, unused_imports)]
#[path = "../../src/limits.rs"]
mod limits;
#[allow(dead_code, unused_imports)]
#[path = "../../src/machine.rs"]
mod machine;
#[allow(dead_code, unused_imports)]
#[path = "../../src/node/mod.rs"]
mod node;
#[allow(dead_code, unused_imports)]
#[path = "../../src/observe/mod.rs"]
mod observe;
#[allow(dead_code, unused_imports)]
#[path = "../../src/options/mod.rs"]
mod options;
#[allow(dead_code, unused_imports)]
#[path = "../../src/plan/mod.rs"]
mod plan;
#[allow(dead_code, unused_imports)]
#[path = "../../src/record/mod.rs"]
mod record;
#[allow(dead_code, unused_imports)]
#[path = "../../src/schedule/mod.rs"]
mod schedule;
#[allow(dead_code, unused_imports)]
#[path = "../../src/sys/mod.rs"]
mod sys;
#[allow(dead_code, unused_imports)]
#[path = "../../src/text.rs"]
mod text;
#[allow(dead_code, unused_imports)]
#[path = "../../src/variables.rs"]
mod variables;

#[allow(unused_imports)]
use error::{Context, Error, ErrorKind, Result, bail, join, labelled, printable, quote};
use ids::{CoreId, Cpu, GpuId, GpuIndex, Id, IdSet, NumaId, Rank};
