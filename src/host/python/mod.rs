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
        Error::new_err(
            error.to_string().replace("--local-rank", "rank").replace("--local-size", "size"),
        )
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
    use pyo3::types::PyType;

    #[pymodule_export]
    use super::Error;
    use super::binding::{self, GpuVariables};
    use crate::launcher::Told;
    use crate::node::models;
    use crate::{api, labelled};

    type Variables = BTreeMap<String, Option<String>>;
    /// What pickle makes an object from: its class, and the arguments for that.
    type Recipe<'py, T> = (Bound<'py, PyType>, T);

    /// One GPU.
    #[pyclass(module = "job_affinity", frozen, get_all, eq, hash, from_py_object)]
    #[derive(Clone, PartialEq, Hash)]
    struct Gpu {
        /// The vendor's index.
        index: u32,
        /// Its UUID, if it has one that can select it.
        uuid: Option<String>,
        /// Its PCI address, as in "0000:d1:00.0".
        pci: Option<String>,
    }

    /// Where one task goes.
    #[pyclass(module = "job_affinity", frozen, get_all, eq, from_py_object)]
    #[derive(Clone, PartialEq)]
    struct Task {
        /// The kernel's numbers of its CPUs, ascending. Empty if it is left unbound.
        cpus: Vec<u32>,
        /// Its own GPUs.
        gpus: Vec<Gpu>,
        /// Each variable with its value, or with None if it is removed.
        variables: Variables,
    }

    /// Where a job's tasks go.
    #[pyclass(module = "job_affinity", frozen, get_all, eq)]
    #[derive(PartialEq)]
    struct Placement {
        /// The tasks, in local order.
        tasks: Vec<Task>,
        /// Warnings, and the lines of `verbose`.
        messages: Vec<String>,
    }

    #[pymethods]
    impl Gpu {
        #[new]
        fn new(index: u32, uuid: Option<String>, pci: Option<String>) -> Self {
            Self { index, uuid, pci }
        }

        fn __reduce__<'py>(
            &self,
            python: Python<'py>,
        ) -> Recipe<'py, (u32, Option<String>, Option<String>)> {
            (python.get_type::<Self>(), (self.index, self.uuid.clone(), self.pci.clone()))
        }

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
        #[new]
        fn new(cpus: Vec<u32>, gpus: Vec<Gpu>, variables: Variables) -> Self {
            Self { cpus, gpus, variables }
        }

        fn __reduce__<'py>(
            &self,
            python: Python<'py>,
        ) -> Recipe<'py, (Vec<u32>, Vec<Gpu>, Variables)> {
            (
                python.get_type::<Self>(),
                (self.cpus.clone(), self.gpus.clone(), self.variables.clone()),
            )
        }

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
        #[new]
        fn new(tasks: Vec<Task>, messages: Vec<String>) -> Self {
            Self { tasks, messages }
        }

        fn __reduce__<'py>(&self, python: Python<'py>) -> Recipe<'py, (Vec<Task>, Vec<String>)> {
            (python.get_type::<Self>(), (self.tasks.clone(), self.messages.clone()))
        }

        fn __repr__(&self) -> String {
            format!("<Placement {}>", crate::join(self.tasks.iter().map(Task::__repr__), ", "))
        }
    }

    impl From<api::Task> for Task {
        fn from(api::Task { cpus, gpus, variables }: api::Task) -> Self {
            let gpus =
                gpus.into_iter().map(|api::Gpu { index, uuid, pci }| Gpu { index, uuid, pci });
            Self {
                cpus,
                gpus: gpus.collect(),
                variables: variables
                    .into_iter()
                    .map(|(name, value)| (name.into(), value))
                    .collect(),
            }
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
        tasks: i64,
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
        let placement =
            machine?.place(&api::Job { cores, gpus, tasks: count("tasks", tasks)?, options })?;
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
    fn bind(python: Python, rank: Option<i64>, size: Option<i64>, options: &str) -> PyResult<Task> {
        let rank = rank.map(|rank| count("rank", rank)).transpose()?;
        let size = size.map(|size| count("size", size)).transpose()?;
        finish(
            python,
            binding::as_task(Told { rank, size, is_worker: false }, options, GpuVariables::Set),
        )
    }

    /// Binds this process to its cores beside a GPU that a framework has given it, as Ray and Dask do.
    ///
    /// `device` counts among the GPUs that its variables leave visible, and those stay as they are.
    #[pyfunction]
    #[pyo3(signature = (device = 0, options = ""))]
    fn bind_to_gpu(python: Python, device: i64, options: &str) -> PyResult<Task> {
        finish(python, binding::beside_gpu(count("device", device)?, options))
    }

    /// Raises the Error that the workers of a pool would.
    #[pyfunction]
    fn check_workers(size: i64, options: &str) -> PyResult<()> {
        Ok(binding::check(worker(0, count("size", size)?), options)?)
    }

    /// Binds a worker of a pool.
    #[pyfunction]
    fn bind_worker(
        python: Python,
        rank: usize,
        size: usize,
        options: &str,
        is_forked: bool,
    ) -> PyResult<Task> {
        let gpus = if is_forked { GpuVariables::SetAfterFork } else { GpuVariables::Set };
        finish(python, binding::as_task(worker(rank, size), options, gpus))
    }

    fn worker(rank: usize, size: usize) -> Told {
        Told { rank: Some(rank), size: Some(size), is_worker: true }
    }

    fn count(name: &str, value: i64) -> PyResult<usize> {
        value
            .try_into()
            .map_err(|_| Error::new_err(format!("{name} is {value}, and cannot be negative")))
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
