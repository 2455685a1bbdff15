//! The test suite: one binary, so that it links once.

mod models;
mod support;
