//! Who may do what: the keys that open the port, the calls that wait for a person's approval, and
//! the tools as a person last accepted them.

pub mod approvals;
pub mod keys;
pub mod oversight;
pub mod pins;
