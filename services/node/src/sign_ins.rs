//! Failed sign-ins, recorded at a bounded rate.
