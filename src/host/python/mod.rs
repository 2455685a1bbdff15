//! The Python module `job_affinity._native`. The comments on what it exports are its docstrings.

mod binding;

use pyo3::exceptions::PyException;
use pyo3::prelude::*;

pyo3::create_exception!(
    job_affinity,
    Error,
    PyException,
    "A job cannot be planned or bound. The message says why."
);

impl From<crate::Error> for PyErr {
    fn from(error: crate::Error) -> Self {
        Error::new_err(error.to_string())
    }
}

#[pymodule]
mod _native {
    use std::collections::BTreeMap;
    use std::ffi::CString;
    use std::path::PathBuf;

    use log::Level;
    use pyo3::exceptions::PyRuntimeWarning;
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::Error;
    use super::binding;
    use crate::launcher::Told;
    use crate::node::models;
    use crate::{api, labelled};

    /// One GPU.
    #[pyclass(module = "job_affinity", frozen, get_all, eq)]
    #[derive(Clone, PartialEq)]
    struct Gpu {
        /// The vendor's index.
        index: u32,
        /// Its UUID, if it has one that can select it.
        uuid: Option<String>,
        /// Its PCI address, as in "0000:d1:00.0".
        pci: Option<String>,
    }

    /// Where one task goes.
    #[pyclass(module = "job_affinity", frozen, get_all, eq)]
    #[derive(Clone, PartialEq)]
    struct Task {
        /// The kernel's numbers of its CPUs, ascending. Empty if it is left unbound.
        cpus: Vec<u32>,
        /// Its own GPUs.
        gpus: Vec<Gpu>,
        /// Each variable with its value, or with None if it is removed.
        variables: BTreeMap<&'static str, Option<String>>,
    }

    /// Where a job's tasks go.
    #[pyclass(module = "job_affinity", frozen, get_all)]
    struct Placement {
        /// The tasks, in local order.
        tasks: Vec<Task>,
        /// Warnings, and the lines of `verbose`.
        messages: Vec<String>,
    }

    #[pymethods]
    impl Gpu {
        fn __repr__(&self) -> String {
            format!(
                "<Gpu {} {}>",
                self.index,
                self.uuid.as_ref().or(self.pci.as_ref()).map_or("", String::as_str)
            )
        }
    }

    #[pymethods]
    impl Task {
        fn __repr__(&self) -> String {
            let cpus = crate::IdSet::from_iter(self.cpus.iter().copied().map(crate::Cpu));
            format!(
                "<Task on CPUs {cpus:?} with GPUs {:?}>",
                Vec::from_iter(self.gpus.iter().map(|gpu| gpu.index))
            )
        }
    }

    #[pymethods]
    impl Placement {
        fn __repr__(&self) -> String {
            format!("<Placement {}>", crate::join(self.tasks.iter().map(Task::__repr__), ", "))
        }
    }

    impl From<api::Task> for Task {
        fn from(api::Task { cpus, gpus, variables }: api::Task) -> Self {
            let gpus =
                gpus.into_iter().map(|api::Gpu { index, uuid, pci }| Gpu { index, uuid, pci });
            Self { cpus, gpus: gpus.collect(), variables: variables.into_iter().collect() }
        }
    }

    /// Plans `tasks` tasks on a node, and binds nothing.
    ///
    /// `topology` is a file of hwloc XML, or a model such as "frontier"; by default it is this node,
    /// within this process's job. `cores` are hwloc's logical indexes and `gpus` the vendor's, each
    /// written like "0-3,8".
    #[pyfunction]
    #[pyo3(signature = (tasks, options = "", *, topology = None, cores = None, gpus = None))]
    fn plan(
        tasks: usize,
        options: &str,
        topology: Option<PathBuf>,
        cores: Option<&str>,
        gpus: Option<&str>,
    ) -> PyResult<Placement> {
        let machine = match topology {
            None => api::Machine::here(),
            Some(path) => models::named(&path)
                .map_or_else(|| api::Machine::from_file(&path), api::Machine::from_xml),
        };
        let placement = machine?.place(&api::Job { cores, gpus, tasks, options })?;
        Ok(Placement {
            tasks: placement.tasks.into_iter().map(Task::from).collect(),
            messages: placement.messages,
        })
    }

    /// Binds this process as task `rank` of the `size` on its node, as `affinity-check exec` would.
    ///
    /// Without those two it asks its launcher. All threads get the mask, the calling thread and its
    /// later ones the memory policy, and `os.environ` the variables. A second call starts from what
    /// the process had before the first.
    ///
    /// Raises Error if it cannot, or if a GPU runtime has started and so has read other variables.
    #[pyfunction]
    #[pyo3(signature = (rank = None, size = None, options = ""))]
    fn bind(
        python: Python,
        rank: Option<usize>,
        size: Option<usize>,
        options: &str,
    ) -> PyResult<Task> {
        finish(python, binding::as_task(Told { rank, size }, options))
    }

    /// Binds this process to its cores beside a GPU that a framework has given it, as Ray and Dask do.
    ///
    /// `device` counts among the GPUs that its variables leave visible, and those stay as they are.
    #[pyfunction]
    #[pyo3(signature = (device = 0, options = ""))]
    fn bind_to_gpu(python: Python, device: usize, options: &str) -> PyResult<Task> {
        finish(python, binding::beside_gpu(device, options))
    }

    /// Raises the Error that the workers of a pool would.
    #[pyfunction]
    fn check_workers(size: usize, options: &str) -> PyResult<()> {
        Ok(binding::check(Told { rank: Some(0), size: Some(size) }, options)?)
    }

    fn finish(python: Python, bound: crate::Result<binding::Bound>) -> PyResult<Task> {
        let (messages, binding::Bound { task, edits }) = (binding::take_messages(), bound?);
        let environ = python.import("os")?.getattr("environ")?;
        for (name, value) in edits {
            match value {
                Some(value) => environ.set_item(name, value)?,
                None => _ = environ.call_method1("pop", (name, python.None()))?,
            }
        }
        for (level, text) in messages {
            if level <= Level::Warn {
                let text = CString::new(format!("job-affinity: {text}"))?;
                PyErr::warn(python, &python.get_type::<PyRuntimeWarning>(), &text, 1)?;
            } else {
                let line = format!("job-affinity: {}\n", labelled(level, text));
                python.import("sys")?.getattr("stderr")?.call_method1("write", (line,))?;
            }
        }
        Ok(task.into())
    }
}
