//! What Intel's drivers tell of a process, in the kernel's DRM usage statistics.

use std::collections::BTreeMap;

use crate::node::PciAddress;
use crate::sys;

/// One opening of a GPU, which several descriptors and processes can share.
pub struct Client {
    pub pci: PciAddress,
    pub id: u64,
    /// In the GPU's own memory, in bytes.
    pub memory: u64,
    pub engines: BTreeMap<String, Engine>,
}

/// Of one class of engines. Both only grow.
#[derive(Clone, Copy)]
pub struct Engine {
    pub busy: f64,
    /// What `busy` would be if every engine of the class had always worked.
    pub possible: f64,
}

/// `now` is in seconds, from any start.
pub fn clients(pid: u32, now: f64) -> Vec<Client> {
    let is_gpu = |fd: &u32| {
        let file = std::fs::read_link(format!("/proc/{pid}/fd/{fd}")).unwrap_or_default();
        file.parent().is_some_and(|folder| folder.ends_with("dev/dri"))
    };
    let read = |fd| std::fs::read_to_string(format!("/proc/{pid}/fdinfo/{fd}")).ok();
    let files = sys::numbers_in(format!("/proc/{pid}/fd")).into_iter().filter(is_gpu);
    files.filter_map(|fd| parse(&read(fd)?, now)).collect()
}

fn parse(text: &str, now: f64) -> Option<Client> {
    let mut values = BTreeMap::new();
    for (key, value) in text.lines().filter_map(|line| line.strip_prefix("drm-")?.split_once(':')) {
        values.insert(key, value.trim());
    }
    let number = |key: &str| {
        let text = values.get(key)?;
        let (digits, unit) = text.split_once(' ').unwrap_or((text, ""));
        let scale = match unit {
            "KiB" => 1 << 10,
            "MiB" => 1 << 20,
            _ => 1,
        };
        Some(digits.parse::<f64>().ok()? * f64::from(scale))
    };
    let engine = |key: &&str| {
        // xe counts cycles, and i915 nanoseconds.
        let (class, elapsed) = match key.strip_prefix("cycles-") {
            Some(class) => (class, number(&format!("total-cycles-{class}"))?),
            None => {
                (key.strip_prefix("engine-").filter(|it| !it.starts_with("capacity-"))?, now * 1e9)
            }
        };
        let possible = elapsed * number(&format!("engine-capacity-{class}")).unwrap_or(1.0);
        Some((class.to_owned(), Engine { busy: number(key)?, possible }))
    };
    let mut engines = BTreeMap::new();
    engines.extend(values.keys().filter_map(engine));
    let is_local =
        |key: &&&str| key.starts_with("resident-vram") || key.starts_with("resident-local");
    Some(Client {
        pci: values.get("pdev")?.parse().ok()?,
        id: number("client-id")? as u64,
        memory: values.keys().filter(is_local).filter_map(|key| number(key)).sum::<f64>() as u64,
        engines,
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn both_drivers_are_read_as_the_kernel_documents_them() {
        let common =
            "pos:\t0\ndrm-client-id:\t3\ndrm-pdev:\t0000:03:00.0\ndrm-resident-gtt:\t192 KiB\n";
        let xe = "drm-resident-vram0:\t1024 KiB\ndrm-resident-vram1:\t2 MiB\ndrm-cycles-ccs:\t100\n\
                  drm-total-cycles-ccs:\t100\ndrm-engine-capacity-ccs:\t4\n";
        let i915 = "drm-resident-local0:\t3 MiB\ndrm-engine-compute:\t1000000000 ns\ndrm-engine-capacity-compute:\t2\n";
        for own in [xe, i915] {
            let client = super::parse(&format!("{common}{own}"), 2.0).unwrap();
            let shares = Vec::from_iter(client.engines.values().map(|it| it.busy / it.possible));
            assert_eq!((client.id, client.memory, shares), (3, 3 << 20, vec![0.25]));
        }
    }
}
