//! Splice sites from annotations, their usage from junction reads, and per-position labels.
//!
//! Intervals are 0-based and half-open, and their names end in 0. A site's `position` is 1-based.

pub mod annotation;
pub mod error;
mod fields;
pub mod junctions;
mod names;
pub mod paint;
mod parallel;
#[cfg(feature = "python")]
mod python;
pub mod text;
pub mod usage;

/// The strand of a feature. Its number is what Python receives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Strand {
    Plus = 0,
    Minus = 1,
    Unknown = 2,
}
