//! What is wrong with an input, and on which line.

use std::{fmt, io};

#[derive(Debug)]
pub enum Error {
    /// The operating system could not supply the bytes.
    Io(io::Error),
    /// The bytes are not what they should be. Lines count from 1.
    Invalid { line: Option<u64>, problem: String },
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub fn in_file(problem: impl Into<String>) -> Self {
        Self::Invalid { line: None, problem: problem.into() }
    }

    pub fn on_line(line: u64, problem: impl Into<String>) -> Self {
        Self::Invalid { line: Some(line), problem: problem.into() }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.raw_os_error() {
            Some(_) => Self::Io(error),
            None => Self::in_file(format!("the gzip stream is cut off or damaged ({error}); fetch the file again")),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Io(error) => error.fmt(out),
            Self::Invalid { line: Some(line), problem } => write!(out, "line {line}: {problem}"),
            Self::Invalid { line: None, problem } => out.write_str(problem),
        }
    }
}

impl std::error::Error for Error {}
