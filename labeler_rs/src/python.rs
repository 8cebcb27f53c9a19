//! The boundary with Python. Long work runs without the GIL, and `_core.pyi` describes each function.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use numpy::{IntoPyArray, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray2, PyReadwriteArrayDyn};
use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};

use crate::error::Error;
use crate::junctions::{Header, Intron, Pool, Rules, Tissues};
use crate::text::{Text, open_whole};
use crate::{annotation, paint, usage};

fn raise(path: &Path, error: Error) -> PyErr {
    match error {
        Error::Io(error) => {
            let message = error.to_string();
            let reason = message.split(" (os error").next().unwrap_or_default().to_owned();
            PyOSError::new_err((error.raw_os_error(), reason, path.as_os_str().to_owned()))
        }
        Error::Invalid { line: Some(_), .. } => PyValueError::new_err(format!("{}, {error}", path.display())),
        Error::Invalid { line: None, .. } => PyValueError::new_err(format!("{}: {error}", path.display())),
    }
}

/// Strings as lines of UTF-8, which Polars reads much faster than a list of Python objects.
fn lines<'a, 'py>(py: Python<'py>, values: impl Iterator<Item = &'a [u8]>) -> Bound<'py, PyBytes> {
    let mut text = Vec::new();
    for value in values {
        text.extend(value.iter().map(|&byte| byte.max(b' ')));
        text.push(b'\n');
    }
    PyBytes::new(py, String::from_utf8_lossy(&text).as_bytes())
}

/// glibc keeps freed memory for its own later use, but Polars, which needs it next, has another allocator.
fn release_freed_memory() {
    // SAFETY: the call takes no pointer, and locks each arena as it trims it.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::malloc_trim(0);
    }
}

/// A dict of the named fields of a struct, each after the method calls that follow its name.
macro_rules! fields {
    ($py:expr, $from:expr, [$($field:ident),*] $convert:tt) => {{
        let dict = PyDict::new($py);
        $(dict.set_item(stringify!($field), fields!(@one $from.$field, $convert))?;)*
        dict
    }};
    (@one $value:expr, {$($convert:tt)*}) => { $value $($convert)* };
}

#[pyfunction]
fn read_annotation(py: Python<'_>, path: PathBuf) -> PyResult<Bound<'_, PyDict>> {
    let found = py.detach(|| annotation::read(Text::open(&path)?)).map_err(|error| raise(&path, error))?;
    release_freed_memory();
    let text = PyDict::new(py);
    for (name, column) in annotation::TEXT_COLUMNS.into_iter().zip(found.transcripts.text) {
        text.set_item(name, (lines(py, column.values.iter()), column.codes.into_pyarray(py)))?;
    }
    let result = PyDict::new(py);
    result.set_item("text", text)?;
    result.set_item("exon_ids", lines(py, found.exon_ids.iter()))?;
    result.set_item("transcripts", fields!(py, found.transcripts, [strand, start0, end0] { .into_pyarray(py) }))?;
    let sites = fields!(py, found.sites, [position, is_donor, transcript, exon_id, exon_number, exon_rank] { .into_pyarray(py) });
    result.set_item("sites", sites)?;
    result.set_item("skipped", fields!(py, found.skipped, [abutting, overlapping, unstranded] {}))?;
    Ok(result)
}

#[pyfunction]
fn junction_header(py: Python<'_>, path: PathBuf) -> PyResult<Option<(&'static str, Vec<String>)>> {
    let header = py.detach(|| Header::read(&mut Text::open(&path)?)).map_err(|error| raise(&path, error))?;
    Ok(header.map(|header| (header.format.name(), header.samples)))
}

/// A file that tells Python how far it has been read, which also lets Ctrl-C end a long read.
struct Watched<'a> {
    file: File,
    unreported: usize,
    advance: &'a Py<PyAny>,
    raised: &'a mut Option<PyErr>,
}

impl Read for Watched<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        const BYTES_BETWEEN_REPORTS: usize = 1 << 22;
        let count = self.file.read(buffer)?;
        self.unreported += count;
        if self.unreported >= BYTES_BETWEEN_REPORTS || (count == 0 && self.unreported > 0) {
            let bytes = std::mem::take(&mut self.unreported);
            if let Err(error) =
                Python::attach(|py| py.check_signals().and_then(|()| self.advance.call1(py, (bytes,)).map(drop)))
            {
                *self.raised = Some(error);
                return Err(io::ErrorKind::Other.into());
            }
        }
        Ok(count)
    }
}

#[derive(FromPyObject)]
enum TissueArgument {
    All(u32),
    ByColumn(Vec<Option<u32>>),
    ById(foldhash::HashMap<u32, u32>),
}

#[pyfunction]
fn read_junctions(
    py: Python<'_>,
    files: Vec<(PathBuf, TissueArgument)>,
    tissues: usize,
    min_overhang: u32,
    min_reads: u64,
    advance: Py<PyAny>,
) -> PyResult<Bound<'_, PyDict>> {
    let mut pool = Pool::new(tissues);
    let mut rows_so_far = Vec::new();
    for (path, assigned) in files {
        let assigned = match assigned {
            TissueArgument::All(tissue) => Tissues::All(tissue),
            TissueArgument::ByColumn(tissues) => Tissues::ByColumn(tissues),
            TissueArgument::ById(tissues) => Tissues::ById(tissues),
        };
        let mut raised = None;
        let add = || {
            let file = Watched { file: open_whole(&path)?, unreported: 0, advance: &advance, raised: &mut raised };
            let mut text = Text::new(file)?;
            let header = Header::read(&mut text)?.ok_or_else(|| Error::in_file("it is not a junction file"))?;
            pool.add(text, &header, &assigned, Rules { min_overhang, min_reads })
        };
        py.detach(add).map_err(|error| raised.unwrap_or_else(|| raise(&path, error)))?;
        rows_so_far.push(pool.introns.len());
    }
    let column = |field: fn(&Intron<u32>) -> u32| pool.introns.iter().map(field).collect::<Vec<_>>().into_pyarray(py);
    let result = PyDict::new(py);
    result.set_item("chrom", (lines(py, pool.contigs.iter().map(Vec::as_slice)), column(|intron| intron.contig)))?;
    result.set_item("start0", column(|intron| intron.start0))?;
    result.set_item("end0", column(|intron| intron.end0))?;
    result.set_item("strand", column(|intron| intron.strand as u32))?;
    result.set_item("reads", pool.reads.into_pyarray(py).reshape([pool.samples.len(), tissues])?)?;
    result.set_item("samples", pool.samples.into_pyarray(py))?;
    result.set_item("rows_so_far", rows_so_far)?;
    result.set_item("dropped", fields!(py, pool.dropped, [short_overhang, few_reads] {}))?;
    Ok(result)
}

#[pyfunction]
fn count_usage(
    py: Python<'_>,
    sites: (PyReadonlyArray1<i64>, PyReadonlyArray1<bool>),
    junctions: (PyReadonlyArray1<i64>, PyReadonlyArray1<i64>, PyReadonlyArray2<u32>),
    mut own: PyReadwriteArray2<u32>,
    mut competing: PyReadwriteArray2<u32>,
) -> PyResult<()> {
    let (bases0, is_left) = (sites.0.as_slice()?, sites.1.as_slice()?);
    let (starts0, ends0, reads) = (junctions.0.as_slice()?, junctions.1.as_slice()?, junctions.2.as_slice()?);
    let junctions = usage::Junctions { starts0, ends0, reads, tissues: junctions.2.as_array().ncols() };
    let (own, competing) = (own.as_slice_mut()?, competing.as_slice_mut()?);
    py.detach(|| usage::count(&usage::Sites::new(bases0, is_left), &junctions, own, competing));
    Ok(())
}

/// Sites held on the Rust side, so that a call for one window converts only its two results.
#[pyclass(frozen, module = "metasplice._core")]
struct Painter {
    bases0: Vec<i64>,
    labels: Vec<i8>,
    weights: Vec<f32>,
}

#[pymethods]
impl Painter {
    #[new]
    fn new(
        bases0: PyReadonlyArray1<i64>,
        labels: PyReadonlyArray1<i8>,
        weights: PyReadonlyArray1<f32>,
    ) -> PyResult<Self> {
        Ok(Self { bases0: bases0.to_vec()?, labels: labels.to_vec()?, weights: weights.to_vec()? })
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, pyo3::types::PyTuple>> {
        use numpy::ToPyArray;
        (self.bases0.to_pyarray(py), self.labels.to_pyarray(py), self.weights.to_pyarray(py)).into_pyobject(py)
    }

    fn paint(
        &self,
        py: Python<'_>,
        windows: Vec<(i64, bool)>,
        mut labels: PyReadwriteArrayDyn<i8>,
        mut weights: PyReadwriteArrayDyn<f32>,
    ) -> PyResult<()> {
        let sites = paint::Sites { bases0: &self.bases0, labels: &self.labels, weights: &self.weights };
        let (labels, weights) = (labels.as_slice_mut()?, weights.as_slice_mut()?);
        let length = (labels.len() / windows.len().max(1)).max(1);
        py.detach(|| {
            for ((start0, reversed), rows) in
                windows.into_iter().zip(labels.chunks_mut(length).zip(weights.chunks_mut(length)))
            {
                sites.paint(start0, reversed, rows.0, rows.1);
            }
        });
        Ok(())
    }
}

#[pymodule]
mod _core {
    #[pymodule_export]
    use super::{Painter, count_usage, junction_header, read_annotation, read_junctions};
}
