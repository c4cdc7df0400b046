//! Verdicts from plain data, the same for every backend. No I/O.
